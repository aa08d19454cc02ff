//! Tries each layer between the hardware and a session. Success gives a line that describes it,
//! and failure gives the remedy.

use std::fs;
use std::io::ErrorKind::PermissionDenied;
use std::path::PathBuf;

use crate::os::entries;
use crate::runtime::{identifier, on_the_bus};
use crate::{Error, ErrorKind, Npu, Result};

const FIRMWARE: &str = "/lib/firmware/amdnpu";
const UDEV_RULES: &str = include_str!("../../../toolchain/70-amdxdna.rules");

/// The first NPU on the PCI bus, whether or not the driver is bound to it.
#[derive(Debug)]
pub(super) struct Hardware {
    sysfs: PathBuf,
}

impl Hardware {
    pub fn find() -> Result<Self> {
        if let Some(sysfs) = on_the_bus().min() {
            return Ok(Self { sysfs });
        }
        // This says either that there is none, or that it is of another generation.
        let npu = Npu::by_index(0)?;
        npu.supported_generation()?;
        Ok(Self { sysfs: npu.sysfs })
    }

    pub fn description(&self) -> String {
        let address = self.sysfs.file_name().unwrap_or_default().display();
        format!(
            "PCI device {} at {address}",
            self.model().replace('_', ", revision ")
        )
    }

    pub fn iommu(&self) -> Result<String> {
        let group = fs::read_link(self.sysfs.join("iommu_group")).map_err(|_| {
            unavailable("the NPU is not behind an IOMMU, which its driver needs")
                .help("turn it on in the BIOS, and drop `amd_iommu=off` from the boot options")
        })?;
        Ok(format!(
            "group {}",
            group.file_name().unwrap_or_default().display()
        ))
    }

    pub fn firmware(&self) -> Result<String> {
        if let Some(npu) = Npu::list().first() {
            let listed = fs::read_to_string(self.sysfs.join("fw_version")).ok();
            let version = listed.or_else(|| npu.status().ok()?.firmware);
            return Ok(version.map_or("loaded".into(), |it| it.trim().into()));
        }
        let folder = PathBuf::from(FIRMWARE).join(self.model());
        let file = entries(&folder).map(|it| it.path()).min().ok_or_else(|| {
            unavailable(format!("there is no firmware in `{}`", folder.display()))
                .help("install your distribution's current `linux-firmware`, and reboot")
        })?;
        Ok(format!("{}, not loaded", file.display()))
    }

    /// Such as `17f0_10`, which also names the folder of its firmware.
    fn model(&self) -> String {
        let number = |attribute| identifier(&self.sysfs, attribute).unwrap_or_default();
        format!("{:04x}_{:02x}", number("device"), number("revision"))
    }
}

pub fn driver() -> Result<String> {
    let npu = Npu::by_index(0)?;
    let generation = npu.supported_generation()?;
    Ok(format!("amdxdna, with {} ({generation})", npu.name()))
}

pub fn access() -> Result<String> {
    let npu = Npu::by_index(0)?;
    let status = npu.status().map_err(with_udev_rule)?;
    let node = npu.path().display();
    Ok(format!(
        "{node} opens, and driver {} answers",
        status.driver
    ))
}

fn with_udev_rule(error: Error) -> Error {
    if error.io_error().map(std::io::Error::kind) != Some(PermissionDenied) {
        return error;
    }
    let rule = UDEV_RULES.lines().last().unwrap_or_default();
    error.help(format!(
        "if it belongs to root alone, add a udev rule:\n\
         echo '{rule}' | sudo tee /etc/udev/rules.d/70-amdxdna.rules\n\
         sudo udevadm control --reload && sudo udevadm trigger --subsystem-match=accel"
    ))
}

pub(super) fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}
