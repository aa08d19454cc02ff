//! Runs a context's commands on the simulator, and leaves their states.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::VirtualNpu;
use super::buffers::{Buffer, Buffers};
use super::packet::{Packet, Start};
use super::submission::{Submission, invalid};
use super::unit::{Unit, unknown_full_elf};
use crate::diagnostic::Code;
use crate::ops::exec::host::Host;
use crate::os::Digest;
use crate::runtime::protocol::{
    CHAIN, CHAIN_ERROR_WORD, LIST_BYTES, MEMBER_HEADER_BYTES, START_FULL_ELF, State,
};
use crate::sim::{Invocation, Settings, Simulation};
use crate::{CancelToken, ControlCode, Error, ErrorKind, Generation, Result};

#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub host: &'a Host,
    pub npu: &'a VirtualNpu,
    pub buffers: &'a Buffers<'a>,
    pub closed: &'a CancelToken,
}

#[derive(Debug, Default)]
pub(super) struct Firmware {
    pub units: Vec<Unit>,
    /// The designs of control code that configures the array itself, or of a PDI that it loads.
    loaders: BTreeMap<Digest, Unit>,
    /// What ran last, whose state the array still has.
    loaded: Option<(Origin, Simulation)>,
    /// The number of the PDI that a loader has left in place, unless it expands its loads.
    device: Option<u16>,
}

/// Where a command's design comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Unit(usize),
    /// The digest of control code that configures the array, and one of the PDIs that it loads.
    Loader(Digest, Digest),
    /// A design that was built for an xclbin, by the digest of its PDI and its number in a full ELF.
    Member(Digest, u16),
}

impl Firmware {
    pub fn execute(&mut self, around: Surroundings<'_>, command: &Buffer) {
        if let Err(why) = self.try_execute(around, &Packet::read(command)) {
            let error = invalid(format!("the driver drops a command, since {why}"));
            around
                .host
                .report(error.note("its state stays as it was").diagnostics());
        }
    }

    /// Fails for a packet that would not reach the firmware.
    fn try_execute(
        &mut self,
        around: Surroundings<'_>,
        packet: &Packet<'_>,
    ) -> Result<(), &'static str> {
        let chain = (packet.opcode() == CHAIN)
            .then(|| packet.members(around.buffers))
            .transpose()?;
        let members = chain.as_deref().unwrap_or(std::slice::from_ref(packet));
        let starts = members
            .iter()
            .map(Packet::start)
            .collect::<Result<Vec<_>, _>>()?;
        let bytes = starts
            .iter()
            .map(|it| MEMBER_HEADER_BYTES + size_of_val(it.payload));
        if bytes.sum::<usize>() > LIST_BYTES {
            return Err("it is too long for the firmware's list");
        }
        for (index, start) in (0_u32..).zip(&starts) {
            let Err(error) = self.run(around, start) else {
                continue;
            };
            if error.kind() != ErrorKind::Interrupted {
                around.host.report(error.diagnostics());
            }
            members[0]
                .buffer
                .write(size_of::<u32>(), &[0xff; LIST_BYTES]);
            if chain.is_some() {
                packet
                    .buffer
                    .write(CHAIN_ERROR_WORD * size_of::<u32>(), &index.to_le_bytes());
            }
            packet.set_state(if is_hang(&error) {
                State::TIMEOUT
            } else {
                State::ERROR
            });
            return Ok(());
        }
        packet.set_state(State::COMPLETED);
        Ok(())
    }

    fn run(&mut self, around: Surroundings<'_>, start: &Start<'_>) -> Result<()> {
        let Surroundings { host, buffers, .. } = around;
        let mut submission = Submission::read(start, buffers)?;
        let origin = self.origin(around, start, &mut submission)?;
        let unit = match origin {
            Origin::Unit(index) => &self.units[index],
            Origin::Loader(digest, _) | Origin::Member(digest, _) => &self.loaders[&digest],
        };
        let regions: Vec<_> = submission
            .addresses
            .iter()
            .map(|&it| buffers.region_at(it))
            .collect();
        // Control code is fixed, whatever the sequence's scalars are.
        let scalars = unit
            .artifact
            .parameters()
            .unwrap_or_default()
            .iter()
            .filter(|it| it.is_scalar());
        let invocation = Invocation {
            buffers: &regions,
            scalars: &vec![0; scalars.count()],
            control_code: unit.to_execute(&submission.code)?,
            timeout: host.options.timeout,
            cancel: around.closed,
        };
        let simulation = match self.loaded.take().filter(|it| it.0 == origin) {
            Some((_, simulation)) => simulation,
            None => {
                host.announce("on the simulator; times are the CPU's, not an NPU's");
                let settings = Settings {
                    schedule_seed: host.options.schedule_seed,
                    ..Settings::default()
                };
                Simulation::load(&unit.artifact, Arc::clone(&around.npu.pool), settings)?
            }
        };
        host.count_launch();
        let (_, simulation) = self.loaded.insert((origin, simulation));
        let warnings = simulation.run(invocation).map_err(|error| {
            let strays = (0..regions.len())
                .filter(|&it| submission.addresses[it] != 0 && regions[it].is_none());
            let notes = strays.map(|it| {
                format!("the address of buffer {it} is in no buffer that is open and mapped")
            });
            notes.fold(error, Error::note)
        })?;
        host.report(&warnings);
        Ok(())
    }

    /// A full ELF brings its own PDIs, and control packets fill in an xclbin that has no sequence.
    fn origin(
        &mut self,
        around: Surroundings<'_>,
        start: &Start<'_>,
        submission: &mut Submission,
    ) -> Result<Origin> {
        let is_full_elf = start.opcode == START_FULL_ELF;
        if is_full_elf && around.npu.generation == Generation::Npu1 {
            return Err(invalid("an npu1 cannot run a full ELF".into()));
        }
        match self.units.get(start.unit) {
            _ if is_full_elf => {}
            None => {
                return Err(invalid(format!(
                    "the context has no compute unit {}",
                    start.unit
                )));
            }
            Some(unit) if unit.artifact.parameters().is_some() => {
                return Ok(Origin::Unit(start.unit));
            }
            Some(_) => {}
        }
        let (host, loads) = (around.host, submission.loads(around.buffers)?);
        let last = self.loaded.as_ref().map(|it| it.0);
        if is_full_elf && loads.is_empty() {
            // The simulator skips this load, but learns from it whose tiles the code means.
            if let Some(id) = self.device {
                submission.code = ControlCode::parse(&submission.code)?
                    .after_loading(id)
                    .to_bytes();
            }
            return last.ok_or_else(|| {
                invalid("the command loads no PDI, and the array is not configured".into())
                    .help("first run a sequence that has an `aiex.npu.load_pdi`")
            });
        }
        self.device = None;
        let pdis = Vec::from_iter(loads.iter().map(|it| Digest::of(&it.1)));
        let loaded = Digest::of_parts(BTreeSet::from_iter(&pdis));
        for digest in submission.digests(around.buffers, pdis.clone())? {
            if self.learn(digest, || Unit::of_loader(host, Some(digest)))? {
                // Sequences that load the same PDIs, and do no more to configure, share the array.
                let is_plain = is_full_elf && !self.loaders[&digest].expands_loads();
                let shares = |it: &Origin| matches!(*it, Origin::Loader(_, pdis) if pdis == loaded);
                let shared = last.filter(|it| is_plain && shares(it));
                self.device = loads.last().map(|it| it.0).filter(|_| is_plain);
                return Ok(shared.unwrap_or(Origin::Loader(digest, loaded)));
            }
        }
        let of_pdi = |pdi| {
            let filed = host.toolchain.filed_design(pdi).ok();
            filed.map(|it| Unit::build(host, &it)).transpose()
        };
        match &loads[..] {
            _ if !is_full_elf => Ok(Origin::Unit(start.unit)),
            [(id, pdi)]
                if self.learn(pdis[0], || of_pdi(pdi))? && submission.take_first_load()? =>
            {
                Ok(Origin::Member(pdis[0], *id))
            }
            _ => Err(unknown_full_elf()),
        }
    }

    /// Whether the design under `digest` is known, or is found now.
    fn learn(
        &mut self,
        digest: Digest,
        find: impl FnOnce() -> Result<Option<Unit>>,
    ) -> Result<bool> {
        if !self.loaders.contains_key(&digest) {
            self.loaders.extend(find()?.map(|it| (digest, it)));
        }
        Ok(self.loaders.contains_key(&digest))
    }
}

/// Whether the driver would have had to end the command.
fn is_hang(error: &Error) -> bool {
    let code = error.diagnostics()[0]
        .code()
        .and_then(|it| it.parse::<Code>().ok());
    error.kind() == ErrorKind::Timeout
        || code.is_some_and(|it| it.is_hang() || it == Code::KernelTimeout)
}
