//! The files by which programs find an NPU. The preloaded library leads their paths here.

use std::fs;
use std::os::unix::fs::symlink;

use super::VirtualNpu;
use super::queries::FIRMWARE;
use crate::os::WorkFolder;
use crate::{Error, Result};

/// In a PCI domain of its own, so that the machine's devices stay visible. device.c names it too.
const ADDRESS: &str = "0a1e:00:00.1";
const BUS: &str = "devices/pci0a1e:00";
const DRIVER: &str = "bus/pci/drivers/amdxdna";

pub(super) fn lay_out(folder: &WorkFolder, npu: &VirtualNpu) -> Result<()> {
    let device = format!("{BUS}/{ADDRESS}");
    let attributes = [
        ("vendor", "0x1022".to_owned()),
        (
            "device",
            format!("{:#06x}", npu.generation.facts().pci_device),
        ),
        ("revision", format!("{:#04x}", npu.model.revision)),
        ("vbnv", npu.model.name.to_owned()),
        ("fw_version", FIRMWARE.map(|it| it.to_string()).join(".")),
        ("device_type", "0".to_owned()),
        ("accel/accel0/dev", "261:0".to_owned()),
        // No real driver has this one.
        ("virtual", "1".to_owned()),
    ];
    for (name, value) in attributes {
        folder.write(format!("root/sys/{device}/{name}"), value + "\n")?;
    }
    folder.write("root/dev/accel/accel0", "")?;
    let links = [
        (format!("bus/pci/devices/{ADDRESS}"), &*device),
        (format!("{DRIVER}/{ADDRESS}"), &device),
        ("class/accel/accel0/device".to_owned(), &device),
        (format!("{device}/driver"), DRIVER),
    ];
    for (name, target) in links {
        let link = folder.path().join("root/sys").join(&name);
        fs::create_dir_all(link.with_file_name(""))
            .and_then(|()| symlink("../".repeat(name.matches('/').count()) + target, &link))
            .map_err(|cause| Error::io("create", &link, cause))?;
    }
    Ok(())
}
