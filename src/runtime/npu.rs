//! Finding NPUs, through sysfs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use crate::arch::Generation;
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::os::entries;

const DRIVER: &str = "/sys/bus/pci/drivers/amdxdna";
const PCI_DEVICES: &str = "/sys/bus/pci/devices";
const AMD: u16 = 0x1022;
/// More accelerators than any machine with an NPU has.
const MAX_NODES: usize = 64;

/// An NPU of this machine.
///
/// ```
/// for npu in npu_build::Npu::list() {
///     println!("{}: {:?}", npu.path().display(), npu.status());
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Npu {
    path: PathBuf,
    pub(crate) sysfs: PathBuf,
    pci_device: u16,
}

/// Which NPU to open, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct NpuChoice {
    /// Its place in [`Npu::list`].
    pub index: usize,
    /// Whether XRT is to drive it.
    pub through_xrt: bool,
}

impl Npu {
    /// The NPUs that are bound to the driver, in the order of [`Session::open`](crate::Session::open).
    pub fn list() -> Vec<Self> {
        Self::all().collect()
    }

    /// Whether the machine has one, usable or not.
    pub(crate) fn is_present() -> bool {
        Self::all().next().is_some() || on_the_bus().next().is_some()
    }

    /// Trying each node in turn finds the first much sooner than listing folders does.
    fn all() -> impl Iterator<Item = Self> {
        (0..MAX_NODES).filter_map(Self::at)
    }

    fn at(node: usize) -> Option<Self> {
        let sysfs = PathBuf::from(format!("/sys/class/accel/accel{node}/device"));
        // Other vendors' accelerators have such nodes too.
        let driver = fs::read_link(sysfs.join("driver")).ok();
        driver.filter(|it| it.ends_with("amdxdna"))?;
        Some(Self {
            path: format!("/dev/accel/accel{node}").into(),
            pci_device: identifier(&sysfs, "device")?,
            sysfs,
        })
    }

    pub(crate) fn by_index(index: usize) -> Result<Self> {
        Self::all()
            .nth(index)
            .ok_or_else(|| match Self::all().count() {
                0 => none_found(),
                count => {
                    let has = counted(count, "NPU");
                    let message = format!("there is no NPU {index}: this machine has {has}");
                    Error::new(ErrorKind::Unavailable, message).help("they count from 0")
                }
            })
    }

    pub(super) fn by_path(path: &Path) -> Result<Self> {
        let real = fs::canonicalize(path).map_err(|cause| cannot_open(path, cause))?;
        let npu = Self::all().find(|npu| npu.path.file_name() == real.file_name());
        Ok(Self {
            path: path.into(),
            ..npu.ok_or_else(|| not_an_npu(path))?
        })
    }

    /// Its device node, such as `/dev/accel/accel0`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Which designs it runs; `None` for an NPU that this crate cannot drive.
    pub fn generation(&self) -> Option<Generation> {
        (Generation::ALL.into_iter()).find(|it| it.facts().pci_device == self.pci_device)
    }

    /// The driver's name for it, such as `RyzenAI-npu4`.
    pub fn name(&self) -> String {
        let name = fs::read_to_string(self.sysfs.join("vbnv"));
        name.map_or_else(
            |_| format!("{AMD:04x}:{:04x}", self.pci_device),
            |it| it.trim().into(),
        )
    }

    /// Its address on the PCI bus.
    #[cfg(feature = "xrt")]
    pub(crate) fn address(&self) -> String {
        let device = fs::read_link(&self.sysfs).unwrap_or_default();
        device.file_name().unwrap_or_default().display().to_string()
    }

    pub(crate) fn supported_generation(&self) -> Result<Generation> {
        self.generation().ok_or_else(|| {
            let message = format!("the NPU `{}` is of an unsupported generation", self.name());
            Error::new(ErrorKind::Unavailable, message)
                .help("npu1 and npu2 are supported; use XRT for this one")
        })
    }
}

/// Whether this process is under `npu-build exec`, whose virtual NPU hides any other.
pub(crate) fn is_virtual() -> bool {
    Path::new("/sys/class/accel/accel0/device/virtual").exists()
}

/// The NPUs of the supported generations, with or without a driver.
pub(crate) fn on_the_bus() -> impl Iterator<Item = PathBuf> {
    let is_npu = |device: &PathBuf| {
        let ids = Generation::ALL.map(|it| Some(it.facts().pci_device));
        identifier(device, "vendor") == Some(AMD) && ids.contains(&identifier(device, "device"))
    };
    let devices = entries(PCI_DEVICES.as_ref());
    devices.map(|entry| entry.path()).filter(is_npu)
}

fn none_found() -> Error {
    let (message, help) = match (on_the_bus().next().is_some(), Path::new(DRIVER).exists()) {
        (false, _) => (
            "this machine has no AMD NPU",
            "if it has a Ryzen AI processor, turn the NPU on in the BIOS; the simulator needs none",
        ),
        (true, false) => (
            "this machine has an NPU, but the amdxdna driver is not loaded",
            "it comes with Linux 6.14 and later: try `sudo modprobe amdxdna`",
        ),
        (true, true) => (
            "this machine has an NPU, but the amdxdna driver has not taken it up",
            "it needs its firmware, the IOMMU and no hypervisor: see `sudo dmesg | grep amdxdna`",
        ),
    };
    Error::new(ErrorKind::Unavailable, message).help(help)
}

/// An attribute such as `0x17f0`.
pub(crate) fn identifier(device: &Path, attribute: &str) -> Option<u16> {
    let (mut file, mut text) = (File::open(device.join(attribute)).ok()?, [0; 16]);
    let length = file.read(&mut text).ok()?;
    let text = str::from_utf8(&text[..length]).ok()?;
    let digits = text.trim().strip_prefix("0x")?;
    u16::from_str_radix(digits, 16).ok()
}

pub(super) fn cannot_open(path: &Path, cause: io::Error) -> Error {
    let errno = Errno::from_raw(cause.raw_os_error().unwrap_or(Errno::EIO as i32));
    let help = match errno {
        Errno::EACCES | Errno::EPERM => {
            "join the group that owns it, usually with `sudo usermod -aG render $USER`, and log in again"
        }
        Errno::ENOENT => "in a container, pass the device in, as with `--device /dev/accel/accel0`",
        Errno::EINVAL | Errno::ENODEV => {
            "the driver needs the IOMMU: turn it on in the BIOS, and drop `amd_iommu=off` from the boot options"
        }
        _ => "`sudo dmesg | grep amdxdna` may say why",
    };
    let message = format!("cannot open the NPU `{}`: {}", path.display(), errno.desc());
    Error::new(ErrorKind::Unavailable, message)
        .help(help)
        .caused_by(cause)
}

pub(super) fn not_an_npu(path: &Path) -> Error {
    let message = format!("`{}` is not a device of the amdxdna driver", path.display());
    Error::new(ErrorKind::Unavailable, message).help("`npu-build devices` lists the NPUs")
}
