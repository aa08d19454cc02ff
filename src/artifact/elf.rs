//! Artifacts whose control code is in an ELF, and the choice among a full ELF's sequences.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Artifact, Extra};
use crate::design::{self, Selection};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::ControlCode;
use crate::format::elf::{Elf, Instance};

impl Artifact {
    /// Reads one of its ELFs, if it has that.
    pub(crate) fn elf(&self, kind: Extra) -> Result<Option<Elf>> {
        let parse = |file| Elf::parse(&format!("the ELF of `{}`", self.name), file);
        self.extras.get(&kind).map(parse).transpose()
    }

    /// Which ELF has its control code, if it has no plain instructions.
    pub(crate) fn elf_with_code(&self) -> Option<Extra> {
        let kind = match self.npu {
            Some(_) => Extra::Elf,
            None => Extra::FullElf,
        };
        (self.instructions().is_none() && self.extras.contains_key(&kind)).then_some(kind)
    }

    /// Whether it is a full ELF with no xclbin.
    pub(crate) fn is_full_elf(&self) -> bool {
        self.elf_with_code() == Some(Extra::FullElf)
    }

    /// The control code of its sequence, as it is or would be beside an xclbin.
    pub(crate) fn control_code(&self) -> Result<Option<ControlCode>> {
        match self.elf_with_code().map(|it| self.elf(it)).transpose()? {
            Some(Some(elf)) => elf.control_code(self.instance_in(&elf)?).map(Some),
            _ => self.instructions().map(ControlCode::parse).transpose(),
        }
    }

    /// The instance that runs its sequence.
    pub(crate) fn instance_in<'e>(&self, elf: &'e Elf) -> Result<&'e Instance> {
        match (&elf.instances[..], self.kernel()) {
            ([only], _) => Ok(only),
            (_, Some(member)) => elf.instance(Some(member)),
            _ => elf.instance(self.sequence_name().as_deref()),
        }
    }

    /// The same artifact for the sequence that `kernel` names, if it is a full ELF alone.
    pub(crate) fn for_kernel(&self, kernel: Option<&str>) -> Result<Cow<'_, Self>> {
        let Some(kernel) = kernel else {
            return Ok(Cow::Borrowed(self));
        };
        let Some(elf) = (self.is_full_elf())
            .then(|| self.elf(Extra::FullElf))
            .transpose()?
            .flatten()
        else {
            return self
                .refuse_other_sequence(kernel)
                .map(|()| Cow::Borrowed(self));
        };
        let instance = elf.instance(Some(kernel))?;
        let mut chosen = self.clone();
        chosen.selection = self.selection.of_instance(instance);
        if let Some(source) = &self.design
            && self.sequence_name() != Some(instance.to_string())
        {
            chosen.parameters = design::read(Arc::clone(source), &chosen.selection)?.parameters;
        }
        Ok(Cow::Owned(chosen))
    }

    /// A build for the simulator has only one sequence, so it must not pass for another.
    fn refuse_other_sequence(&self, kernel: &str) -> Result<()> {
        let names_sequence = self.npu.is_none() && kernel.contains(':');
        match names_sequence.then(|| self.sequence_name()).flatten() {
            Some(own) if own != kernel => {
                let message = format!("`{}` was built for `{own}`, not `{kernel}`", self.name);
                Err(Error::new(ErrorKind::Usage, message)
                    .help("choose the device and the sequence when you build it for the simulator"))
            }
            _ => Ok(()),
        }
    }

    /// Whether it is known to run the `aie.device` and the sequence that `wanted` names, if any.
    #[cfg(feature = "cli")]
    pub(crate) fn is_built_for(&self, wanted: &Selection) -> bool {
        let own = &self.selection;
        let fits = |wanted: &Option<String>, given: &Option<String>, part| {
            let found = || self.symbols()?.into_iter().nth(part);
            wanted.is_none() || wanted == given || *wanted == found()
        };
        fits(&wanted.device_symbol, &own.device_symbol, 0)
            && fits(&wanted.sequence, &own.sequence, 1)
    }

    /// `DEVICE:SEQUENCE`, if it is known.
    fn sequence_name(&self) -> Option<String> {
        Some(self.symbols()?.join(":"))
    }

    /// The symbols of its `aie.device` and of its sequence, if they are known.
    fn symbols(&self) -> Option<[String; 2]> {
        let selection = &self.selection;
        if let (Some(device), Some(sequence)) = (&selection.device_symbol, &selection.sequence) {
            return Some([device.clone(), sequence.clone()]);
        }
        let outline = self.read_design()?.outline;
        let device = &outline.devices[outline.selected?];
        let sequence = &device.sequences[outline.sequence?];
        Some([device.symbol.clone(), sequence.symbol.clone()])
    }
}

impl Selection {
    /// The same, for the device and the sequence that an instance was made from.
    pub(crate) fn of_instance(&self, instance: &Instance) -> Self {
        Self {
            device_symbol: Some(instance.kernel.clone()),
            sequence: Some(instance.name.clone()),
            ..self.clone()
        }
    }
}
