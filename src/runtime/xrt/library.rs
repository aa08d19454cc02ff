//! Finds XRT's library, and the functions that the back end needs in it.

#![allow(unsafe_code)]

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use super::cxx::{Cxx, Symbol};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::runtime::fork::ProcessLocal;

/// The number is that of XRT's binary interface.
const NAME: &str = "libxrt_coreutil.so.2";
/// What XRT's own `setup.sh` sets.
const ROOT_VARIABLE: &str = "XILINX_XRT";
/// Where AMD's packages go.
const AMD_ROOT: &str = "/opt/xilinx/xrt";

/// A function's mangled name spells its parameters, so an XRT in which they differ is refused.
macro_rules! functions {
    ($($field:ident: $name:literal,)*) => {
        /// A loaded XRT.
        #[derive(Debug)]
        pub(super) struct Functions {
            pub cxx: Cxx,
            $(pub $field: Symbol,)*
        }

        impl Functions {
            /// The error is the first name that the library lacks.
            fn of(library: &'static Library) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field: Symbol::find(library, $name)?,)*
                    cxx: Cxx::of(library)?,
                })
            }
        }
    };
}

functions! {
    device: "_ZN3xrt6deviceC1ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
    register_xclbin: "_ZN3xrt6device15register_xclbinERKNS_6xclbinE",
    xclbin: "_ZN3xrt6xclbinC1EPK4axlf",
    elf: "_ZN3xrt3elfC1EPKvm",

    bo: "_ZN3xrt2boC1ERKNS_6deviceEmNS0_5flagsEj",
    bo_import: "_ZN3xrt2boC1ERKNS_6deviceEi",
    bo_part: "_ZN3xrt2boC1ERKS0_mm",
    bo_address: "_ZNK3xrt2bo7addressEv",
    bo_map: "_ZN3xrt2bo3mapEv",
    bo_size: "_ZNK3xrt2bo4sizeEv",
    bo_export: "_ZN3xrt2bo13export_bufferEv",

    xclbin_context: "_ZN3xrt10hw_contextC1ERKNS_6deviceERKNS_4uuidERKSt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEjSt4lessISD_ESaISt4pairIKSD_jEEE",
    elf_context: "_ZN3xrt10hw_contextC1ERKNS_6deviceERKNS_3elfERKSt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEjSt4lessISD_ESaISt4pairIKSD_jEEENS0_11access_modeE",

    xclbin_kernel: "_ZN3xrt6kernelC1ERKNS_10hw_contextERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
    elf_kernel: "_ZN3xrt3ext6kernelC1ERKNS_10hw_contextERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
    group_id: "_ZNK3xrt6kernel8group_idEi",

    run: "_ZN3xrt3runC1ERKNS_6kernelE",
    run_set_scalar: "_ZN3xrt3run16set_arg_at_indexEiPKvm",
    run_set_buffer: "_ZN3xrt3run16set_arg_at_indexEiRKNS_2boE",
    run_packet: "_ZNK3xrt3run14get_ert_packetEv",
    run_start: "_ZN3xrt3run5startEv",
    run_wait: "_ZNK3xrt3run4waitERKNSt6chrono8durationIlSt5ratioILl1ELl1000EEEE",
    run_state: "_ZNK3xrt3run5stateEv",

    list: "_ZN3xrt7runlistC1ERKNS_10hw_contextE",
    list_add: "_ZN3xrt7runlist3addERKNS_3runE",
    list_execute: "_ZN3xrt7runlist7executeEv",
    list_wait: "_ZNK3xrt7runlist4waitERKNSt6chrono8durationIlSt5ratioILl1ELl1000EEEE",
}

/// Loads XRT at the first call. It stays for the life of the process.
pub(super) fn load() -> Result<&'static Functions> {
    static LOADED: OnceLock<ProcessLocal<Result<Functions>>> = OnceLock::new();
    let loaded = LOADED.get_or_init(|| ProcessLocal::new(open()));
    if loaded.is_inherited() {
        // XRT would go on with its open device, which reaches the parent's memory.
        let message = "a forked child cannot use the XRT that its parent has loaded";
        return Err(Error::new(ErrorKind::Usage, message)
            .help("start the child with `exec`, or use the back end `npu` in it"));
    }
    loaded.as_ref().map_err(Error::duplicate)
}

fn open() -> Result<Functions> {
    let mut failures = Vec::new();
    for path in candidates() {
        // SAFETY: XRT's initialisers ask nothing of the program that loads it.
        match unsafe { Library::new(&path) } {
            Ok(library) => {
                let library = Box::leak(Box::new(library));
                return Functions::of(library).map_err(|name| unsuitable(&path, name));
            }
            Err(error) => failures.push(error.source().unwrap_or(&error).to_string()),
        }
    }
    let error = Error::new(ErrorKind::Unavailable, "cannot load XRT");
    Err(failures.into_iter().fold(error, Error::note).help(format!(
        "install XRT and its NPU plug-in (Debian's libxrt-npu2), and set {ROOT_VARIABLE} if it has a folder of its own; \
         or use the back end `npu`, which needs no XRT"
    )))
}

/// The bare name leaves the search to the system's loader.
fn candidates() -> Vec<PathBuf> {
    let within =
        |root: &Path| ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|it| root.join(it).join(NAME));
    let installed = |root: &Path| within(root).into_iter().find(|it| it.exists());
    match std::env::var_os(ROOT_VARIABLE).filter(|it| !it.is_empty()) {
        // XRT takes its plug-in from there, which must not meet another release's library.
        Some(root) => {
            let [usual, ..] = within(root.as_ref());
            vec![installed(root.as_ref()).unwrap_or(usual)]
        }
        None => [NAME.into()]
            .into_iter()
            .chain(installed(AMD_ROOT.as_ref()))
            .collect(),
    }
}

fn unsuitable(path: &Path, name: &str) -> Error {
    let message = format!(
        "the XRT in `{}` lacks a function that npu-build needs",
        path.display()
    );
    Error::new(ErrorKind::Unavailable, message)
        .note(format!("its name is {name}"))
        .help("install XRT 2.25 or later, built with GCC's C++ library; or use the back end `npu`, which needs no XRT")
}
