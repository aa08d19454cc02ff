//! Starts programs on the mock driver, which the C files beside this one implement.

#![allow(dead_code, reason = "the benchmark uses only a part")]

use std::ffi::{CString, c_char};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

use nix::libc;
use tempfile::{NamedTempFile, TempDir};

pub const CURRENT: &str = "";
pub const EARLY: &str = "6.14";
pub const BOTH: &[&str] = &[CURRENT, EARLY];

pub const PCI_ADDRESS: &str = "0000:c5:00.1";

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock-driver"));
    let sources = sources.unwrap().map(|entry| entry.unwrap().path());
    let mut compiler = Command::new("cc");
    compiler.args(["-O2", "-shared", "-fPIC", "-fvisibility=hidden"]);
    compiler.args(["-Wall", "-Wextra", "-U_FORTIFY_SOURCE", "-pthread"]);
    compiler.args(sources.filter(|path| path.extension() == Some("c".as_ref())));
    compile(&mut compiler, "mock-npu.so")
});

/// Runs a compiler. Its output appears whole, since another test program may be using it.
pub fn compile(compiler: &mut Command, name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let draft = NamedTempFile::new_in(folder).unwrap().into_temp_path();
    let status = compiler.arg("-o").arg(&draft).status().unwrap();
    assert!(status.success(), "{compiler:?} failed");
    draft.persist(folder.join(name)).unwrap();
    folder.join(name)
}

/// The sysfs and device node of a machine with one NPU.
pub struct Machine {
    root: TempDir,
    orders: String,
}

impl Machine {
    /// `orders` are the mock's settings, as mock.h lists them.
    pub fn new(orders: &str) -> Self {
        let machine = Self {
            root: TempDir::new().unwrap(),
            orders: orders.into(),
        };
        let (id, revision, name) = match orders.contains("npu1") {
            true => ("0x1502", "0x00", "RyzenAI-npu1"),
            false => ("0x17f0", "0x10", "RyzenAI-npu4"),
        };
        let device = machine.path(&format!("sys/devices/pci0000:00/{PCI_ADDRESS}"));
        fs::create_dir_all(device.join("accel/accel0")).unwrap();
        for (attribute, value) in [
            ("vendor", "0x1022"),
            ("device", id),
            ("revision", revision),
            ("vbnv", name),
            ("device_type", "0"),
        ] {
            fs::write(device.join(attribute), format!("{value}\n")).unwrap();
        }
        for folder in ["sys/bus/pci/devices", "sys/bus/pci/drivers/amdxdna"] {
            fs::create_dir_all(machine.path(folder)).unwrap();
            symlink(&device, machine.path(folder).join(PCI_ADDRESS)).unwrap();
        }
        symlink(
            machine.path("sys/bus/pci/drivers/amdxdna"),
            device.join("driver"),
        )
        .unwrap();
        fs::create_dir_all(machine.path("sys/class/accel/accel0")).unwrap();
        symlink(&device, machine.path("sys/class/accel/accel0/device")).unwrap();
        fs::create_dir_all(machine.path("dev/accel")).unwrap();
        fs::write(machine.path("dev/accel/accel0"), "").unwrap();
        machine
    }

    /// With an IOMMU too, as `doctor` wants.
    pub fn with_iommu(orders: &str) -> Self {
        let machine = Self::new(orders);
        let link = machine.path(&format!("sys/bus/pci/devices/{PCI_ADDRESS}/iommu_group"));
        symlink("../../../kernel/iommu_groups/26", link).unwrap();
        machine
    }

    /// Where the machine keeps what its programs see at `/{path}`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// Makes `command` start on this machine.
    pub fn host<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("LD_PRELOAD", &*LIBRARY)
            .env("NPU_MOCK_ROOT", self.root.path())
            .env("NPU_MOCK", &self.orders)
    }

    /// As [`Self::host`], with a record of the calls.
    pub fn host_traced<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.host(command).env("NPU_MOCK_TRACE", self.path("trace"))
    }

    pub fn take_trace(&self) -> String {
        take(&self.path("trace"))
    }
}

/// The mock, from within a process that it serves.
pub struct Driver {
    orders: String,
}

impl Driver {
    /// `None` unless this process is on the mock.
    pub fn here() -> Option<Self> {
        env::var("NPU_MOCK").ok().map(|orders| Self { orders })
    }

    pub fn is_early(&self) -> bool {
        self.orders.contains(EARLY)
    }

    pub fn order(&self, orders: &str) {
        type Control = extern "C" fn(*const c_char);
        // SAFETY: control.c gives the function this type.
        let control: Option<Control> = unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"npu_mock_control".as_ptr());
            std::mem::transmute(address)
        };
        let orders = CString::new(orders).unwrap();
        control.expect("the mock is preloaded")(orders.as_ptr());
    }

    /// The calls since this was last asked.
    pub fn take_trace(&self) -> String {
        take(env::var("NPU_MOCK_TRACE").unwrap().as_ref())
    }
}

fn take(path: &Path) -> String {
    let trace = fs::read_to_string(path).unwrap();
    fs::write(path, "").unwrap();
    trace
}

/// Runs `test` on a machine with each of these settings, by starting the calling test again.
///
/// The mock fails that process if anything is misused or leaked.
pub fn on(machines: &[&str], test: impl FnOnce(&Driver)) {
    if let Some(driver) = Driver::here() {
        return test(&driver);
    }
    for orders in machines {
        let (machine, caller) = (Machine::new(orders), thread::current());
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([caller.name().unwrap(), "--exact"]);
        again.args(["--include-ignored", "--nocapture"]);
        again.env_remove("NPU_BUILD_BACKEND");
        let output = machine.host_traced(&mut again).output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let passed = output.status.success() && stdout.contains(" 1 passed");
        assert!(passed, "on the mock `{orders}`:\n{stderr}{stdout}");
        print!("{stdout}");
    }
}
