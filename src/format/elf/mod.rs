//! The ELFs that AMD's assembler makes of control code. A full ELF has a stream for each sequence
//! of each device, and the PDIs that those load. The other kind wraps one stream for an xclbin.

mod pack;
mod parse;
mod stream;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use pack::{Kernel, pack};
pub(crate) use stream::{Relocation, Stream, Target};

use super::control::{ControlCode, HOST_APERTURE, patch_offset};
use super::identify::damaged;
use crate::diagnostic::{Error, ErrorKind, Result, suggestion};

/// Beside an xclbin, buffers are numbered as its kernel's arguments, after the three for control code.
const FIRST_WRAPPED_BUFFER: usize = 3;

pub(crate) struct Elf {
    /// Names the file in messages.
    subject: String,
    pub file: Arc<[u8]>,
    /// The width of a full ELF's context. `None` for instructions that need an xclbin.
    pub columns: Option<usize>,
    pub instances: Vec<Instance>,
    pub pdis: BTreeMap<u16, Pdi>,
}

#[derive(Debug)]
pub(crate) struct Pdi {
    pub bytes: Range<usize>,
    /// It is there once for each kernel that may load it, and XRT joins the copies.
    pub copies: usize,
}

/// One stream. aiecc makes a kernel of each device, and an instance of each of its sequences.
#[derive(Debug, Default)]
pub(crate) struct Instance {
    /// Both are empty unless the ELF is a full one.
    pub kernel: String,
    pub name: String,
    /// How many buffers its kernel declares.
    pub buffers: usize,
    code: Range<usize>,
    packets: Option<Range<usize>>,
    /// In the order of their places.
    places: Vec<Place>,
    /// The first thing that it needs and that is not supported.
    unsupported: Option<String>,
}

/// A relocation as the file has it.
#[derive(Clone, Copy, Debug)]
struct Place {
    offset: usize,
    /// `None` for the instance's control packets.
    target: Option<Target>,
    addend: u32,
}

/// What an instance runs.
#[derive(Debug)]
pub(crate) struct Contents {
    /// As it would be beside an xclbin.
    pub code: ControlCode,
    /// The buffer that the code reads control packets from, and where those are in the file.
    pub packets: Option<(usize, Range<usize>)>,
}

impl Elf {
    pub fn pdi(&self, id: u16) -> Option<&[u8]> {
        Some(&self.file[self.pdis.get(&id)?.bytes.clone()])
    }

    /// Whether any of its instances configures the array.
    pub fn loads_pdis(&self) -> bool {
        let mut places = self.instances.iter().flat_map(|it| &it.places);
        places.any(|it| matches!(it.target, Some(Target::Pdi(_))))
    }

    /// An instance's control packets, if it has any.
    pub fn packets(&self, instance: &Instance) -> &[u8] {
        &self.file[instance.packets.clone().unwrap_or_default()]
    }

    /// The instance called `KERNEL:INSTANCE`, or the only one that fits `KERNEL` or `:INSTANCE`. With
    /// no name it is the only one, or else `main:sequence`, or else the only one of `main`.
    pub fn instance(&self, name: Option<&str>) -> Result<&Instance> {
        let all_called = |wanted: &str| {
            let (kernel, name) = wanted.split_once(':').unwrap_or((wanted, ""));
            let fits = |part: &str, has: &str| part.is_empty() || part == has;
            let is_wanted = |it: &&Instance| fits(kernel, &it.kernel) && fits(name, &it.name);
            Vec::from_iter(self.instances.iter().filter(is_wanted))
        };
        let mut defaults = ["", "main:sequence", "main"].into_iter().map(all_called);
        let found = name
            .map(all_called)
            .or_else(|| defaults.find(|it| it.len() == 1));
        let (found, wanted) = (found.unwrap_or_default(), name.unwrap_or_default());
        let (subject, what) = match (name, &found[..]) {
            (_, [only]) => return Ok(only),
            (None, _) => (&self.subject, "several kernels".into()),
            (_, []) => (&self.subject, format!("no kernel `{wanted}`")),
            _ => (&self.subject, format!("several sequences in `{wanted}`")),
        };
        let all: Vec<_> = self.instances.iter().map(ToString::to_string).collect();
        let help = name
            .and_then(|name| suggestion(name, all.iter().map(String::as_str)))
            .unwrap_or_else(|| {
                "choose one with `--xclbin-kernel`, or with `LoadOptions::kernel`".into()
            });
        Err(
            Error::new(ErrorKind::Usage, format!("{subject} has {what}"))
                .note(format!("it has {}", all.join(", ")))
                .help(help),
        )
    }

    /// An instance's control code, as it would be beside an xclbin.
    pub fn control_code(&self, instance: &Instance) -> Result<ControlCode> {
        let subject = format!("the control code in {}", self.subject);
        let code = ControlCode::parse_named(&subject, &self.file[instance.code.clone()])?;
        // Unless told not to, aiecc wraps the very code that it writes for the xclbin.
        let is_converted = |offset| self.columns.is_none() && offset >= HOST_APERTURE;
        Ok(
            code.with_patch_offsets(|buffer, offset| match is_converted(offset) {
                true => offset,
                false => patch_offset(buffer, offset),
            }),
        )
    }

    /// Fails unless the instance's relocations are those that its code implies, so that the code
    /// alone says what a run touches.
    pub fn contents(&self, instance: &Instance) -> Result<Contents> {
        let unsupported = |what: &str| {
            let message = format!("{} has {what}, which is not supported", self.subject);
            Error::new(ErrorKind::Unsupported, message).help("run it with XRT")
        };
        if let Some(what) = &instance.unsupported {
            return Err(unsupported(what));
        }
        let code = self.control_code(instance)?;
        let mut implied = Stream::new(&code)?.relocations;
        implied.sort_by_key(|it| it.word);
        let pairs = || implied.iter().zip(&instance.places);
        let packets = pairs().find_map(|(it, place)| match (it.target, place.target) {
            (Target::Buffer(index), None) => Some(index),
            _ => None,
        });
        let agree = pairs().all(|(it, place)| {
            let is_packets = packets.map(Target::Buffer) == Some(it.target);
            place.offset == 4 * it.word
                && place.target == (!is_packets).then_some(it.target)
                && (place.addend ^ it.addend) & !HOST_APERTURE == 0
        });
        if !agree || implied.len() != instance.places.len() {
            return Err(unsupported(
                "a list of relocations that differs from its control code's patches",
            ));
        }
        let missing = |what: &str| damaged(&self.subject, format!("it lacks {what}"));
        for relocation in &implied {
            if let Target::Pdi(id) = relocation.target
                && !self.pdis.contains_key(&id)
            {
                return Err(missing(&format!("PDI {id}, which its code loads")));
            }
        }
        if packets.is_some() && instance.packets.is_none() {
            return Err(missing("the control packets that its code reads"));
        }
        let packets = packets.zip(instance.packets.clone());
        Ok(Contents { code, packets })
    }
}

impl fmt::Debug for Elf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Elf")
            .field("subject", &self.subject)
            .field("columns", &self.columns)
            .finish_non_exhaustive()
    }
}

/// `KERNEL:INSTANCE`, as XRT names it.
impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kernel, self.name)
    }
}
