//! Chooses between an NPU and the simulator.
//!
//! A script makes its tensors before its designs, so one choice serves them all.

use std::path::PathBuf;

use crate::ops::exec::host::Host;
use crate::runtime::{Chosen, fallback_warning};
use crate::sim::Settings;
use crate::{Design, Device, Error, ErrorKind, Generation, Result};
use crate::{Session, SimulatorOptions, Toolchain};

#[derive(Debug)]
pub(super) struct Backend {
    pub session: Session,
    /// What scripts are told that they run on.
    pub device: Device,
    pub toolchain: Toolchain,
    /// Such as `on the simulator`, with the reason if it was not asked for.
    pub description: String,
}

impl Backend {
    /// `mlir_aie` serves if no other is found, as when the script's environment is not active.
    pub fn choose(host: &Host, mlir_aie: Option<&PathBuf>) -> Result<Self> {
        let (options, mut toolchain) = (&host.options, host.toolchain.clone());
        let tools = |toolchain: &Toolchain| toolchain.tools(&Design::from_file(PathBuf::new()));
        if tools(&toolchain)
            .installation()
            .is_ok_and(|it| it.mlir_aie.is_none())
        {
            toolchain.settings.mlir_aie = mlir_aie.filter(|it| it.join("bin").is_dir()).cloned();
        }
        let prepare = |session: &Session| {
            let unavailable = |it: Error| it.with_kind(ErrorKind::Unavailable);
            (options.device.iter())
                .try_for_each(|&it| session.check_fits(it).map_err(unavailable))?;
            if options.backend.is_none() {
                let tools = tools(&toolchain);
                tools.aiecc().and(tools.peano())?;
            }
            Ok(())
        };
        let (session, description) = match Session::choose(options.backend, options.npu, prepare)? {
            Chosen::Npu(session, ()) => (session, "on the NPU".to_owned()),
            Chosen::Simulator(reason) => {
                host.report(&reason.as_ref().and_then(fallback_warning));
                let reason = reason.map_or(String::new(), |it| format!(" ({})", it.message()));
                let settings = Settings {
                    schedule_seed: options.schedule_seed,
                    ..Settings::default()
                };
                (
                    Session::simulator_with(SimulatorOptions(settings)),
                    format!("on the simulator{reason}; times are the CPU's, not an NPU's"),
                )
            }
        };
        let generation = session.npu().and_then(|it| it.generation());
        let own = generation.unwrap_or(Generation::Npu2).device();
        Ok(Self {
            device: options.device.map_or(own, Device::current),
            session,
            toolchain,
            description,
        })
    }
}
