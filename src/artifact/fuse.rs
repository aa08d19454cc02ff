//! Joins built designs into one xclbin and one full ELF, so that they share a context.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Artifact, Extra, NpuImage};
use crate::arch::{Device, Generation, Target};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, MAX_KERNELS, NewKernel, Packer, Xclbin, elf};
use crate::os::Digest;

/// An xclbin's limit on a kernel's name, less the room for its instance's.
const MAX_NAME_BYTES: usize = 48;

/// What an artifact knows of the designs that it was fused with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fusion {
    pub name: String,
    /// This member's name in the shared files.
    pub kernel: String,
    /// Equal only for members of the same designs.
    pub digest: String,
}

/// A member's share of the files for an NPU.
struct Part<'a> {
    kernel: NewKernel<'a>,
    code: ControlCode,
}

impl Artifact {
    /// Fuses built designs, so that their programs share one context and a [`Chain`](crate::Chain)
    /// can span them. It starts no tool, and gives an artifact for each member, in order.
    ///
    /// Each keeps its name and its arguments. For an NPU they all hold the same xclbin, with a kernel
    /// for each member, and on npu2 the same full ELF, which a session prefers if its driver can run
    /// one. The array holds one member at a time, and a change of member starts it afresh.
    ///
    /// ```no_run
    /// # use npu_build::{Artifact, Session};
    /// # fn load(session: &Session, norm: Artifact, up: Artifact) -> npu_build::Result<()> {
    /// let fused = Artifact::fuse("mlp", &[norm, up])?;
    /// let (norm, up) = (session.load(&fused[0])?, session.load(&fused[1])?);
    /// # Ok(()) }
    /// ```
    pub fn fuse(name: &str, members: &[Self]) -> Result<Vec<Self>> {
        let refuse =
            |why: String| Error::new(ErrorKind::Usage, format!("`{name}` cannot be fused: {why}"));
        let kernels = kernel_names(members, refuse)?;
        let generation = common_generation(members, refuse)?;
        let shared = match members.iter().any(|it| it.runs_on(Target::Npu)) {
            true => Some(shared_files(members, &kernels, generation, refuse)?),
            false => None,
        };
        let contents = members
            .iter()
            .map(|it| format!("{} {}", it.name, it.identity()));
        let digest = Digest::of_parts(contents.chain([name.to_owned()])).to_string();

        let fuse = |(member, kernel): (&Self, String)| {
            let (mut member, name, digest) = (member.clone(), name.to_owned(), digest.clone());
            if let Some(((xclbin, elf), image)) = shared.as_ref().zip(member.npu.as_mut()) {
                image.xclbin = Arc::clone(xclbin);
                member.extras.remove(&Extra::FullElf);
                (member.extras).extend(elf.clone().map(|it| (Extra::FullElf, it)));
            }
            member.fused = Some(Fusion {
                name,
                kernel,
                digest,
            });
            member
        };
        Ok(members.iter().zip(kernels).map(fuse).collect())
    }

    /// Its kernel's name in the files that it shares with other designs, if it was [fused](Self::fuse).
    pub fn kernel(&self) -> Option<&str> {
        self.fused.as_ref().map(|it| &*it.kernel)
    }

    /// `None` unless it has control code, and a kernel of its own in an xclbin.
    fn part<'a>(&'a self, name: &'a str, id: u64) -> Result<Option<Part<'a>>> {
        let Some((NpuImage { xclbin: file, .. }, code)) =
            self.npu.as_ref().zip(self.instructions())
        else {
            return Ok(None);
        };
        let xclbin = Xclbin::parse(&format!("the xclbin of `{}`", self.name), file)?;
        let own = match (self.kernel(), &xclbin.kernels[..]) {
            (Some(name), kernels) => kernels.iter().find(|it| it.name == name),
            (None, [only]) => Some(only),
            (None, _) => None,
        };
        let code = ControlCode::parse(code)?;
        Ok(own.filter(|_| !code.needs_full_elf()).and_then(|own| {
            let buffers = own.arguments.iter().filter(|it| it.is_buffer);
            let kernel = NewKernel {
                name,
                instance: NewKernel::DEFAULT_INSTANCE,
                id,
                // The first holds the control code.
                buffers: buffers.count().checked_sub(1)?,
                pdi: xclbin.pdis(file)[xclbin.pdi_of(own)?],
                columns: xclbin.partition.as_ref()?.columns,
            };
            Some(Part { kernel, code })
        }))
    }
}

/// The members' names, as identifiers.
fn kernel_names(members: &[Artifact], refuse: impl Fn(String) -> Error) -> Result<Vec<String>> {
    if !(1..=MAX_KERNELS).contains(&members.len()) {
        return Err(refuse(format!("it has {} designs", members.len()))
            .note(format!("a context takes from 1 to {MAX_KERNELS}")));
    }
    let mut names = Vec::<String>::new();
    for member in members {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut name: String = member
            .name
            .chars()
            .map(plain)
            .take(MAX_NAME_BYTES)
            .collect();
        if !name.starts_with(|c: char| !c.is_ascii_digit()) {
            name.insert(0, '_');
        }
        if names.contains(&name) {
            return Err(
                refuse(format!("two of its designs would be named `{name}`"))
                    .help("give each a name of its own, as with `Design::named`"),
            );
        }
        names.push(name);
    }
    Ok(names)
}

fn common_generation(
    members: &[Artifact],
    refuse: impl Fn(String) -> Error,
) -> Result<Option<Generation>> {
    let generation = |member: &Artifact| {
        let code = || ControlCode::parse(member.instructions()?).ok();
        (member.device.map(Device::generation)).or_else(|| code()?.true_generation())
    };
    let mut known = members
        .iter()
        .filter_map(|it| Some((&it.name, generation(it)?)));
    let first = known.next();
    match first.and_then(|first| Some((first, known.find(|it| it.1 != first.1)?))) {
        Some(((one, its), (other, theirs))) => Err(refuse(format!(
            "`{one}` is for {its}, but `{other}` for {theirs}"
        ))
        .help("build them all for one device")),
        None => Ok(first.map(|it| it.1)),
    }
}

/// The xclbin, and the full ELF if there can be one.
type SharedFiles = (Arc<[u8]>, Option<Arc<[u8]>>);

fn shared_files(
    members: &[Artifact],
    names: &[String],
    generation: Option<Generation>,
    refuse: impl Fn(String) -> Error,
) -> Result<SharedFiles> {
    let mut parts = Vec::new();
    for ((member, name), id) in members.iter().zip(names).zip(NewKernel::FIRST_ID..) {
        let part = member.part(name, id)?;
        parts.push(part.ok_or_else(|| without_part(member, &refuse))?);
    }
    let columns = parts.iter().map(|it| it.kernel.columns).fold(0, usize::max);
    let array_columns = generation.map_or(columns, |it| it.device().columns());
    let kernels: Vec<_> = parts.iter().map(|it| it.kernel).collect();
    let xclbin = Packer::new(columns, array_columns).pack_all(&kernels)?;

    let kernels = parts.iter().map(|Part { kernel, code }| elf::Kernel {
        name: kernel.name,
        pdi: kernel.pdi,
        code,
        buffers: kernel.buffers,
    });
    let pack = || elf::pack(columns, &Vec::from_iter(kernels));
    let elf = match (generation == Some(Generation::Npu2)).then(pack) {
        Some(Err(error)) if error.kind() == ErrorKind::Unsupported => None,
        packed => packed.transpose()?,
    };
    Ok((xclbin.into(), elf.map(Arc::from)))
}

/// Says why a member has no [`Part`].
fn without_part(member: &Artifact, refuse: impl Fn(String) -> Error) -> Error {
    let name = &member.name;
    if !member.runs_on(Target::Npu) {
        let why = format!("`{name}` was not built for an NPU, but others were");
        return refuse(why).help("build them all for `session.target()`");
    }
    let why = format!("`{name}` is not one sequence on one configuration of the array");
    refuse(why)
        .note("it loads devices itself, has scratchpad parameters, has no sequence, or shares its xclbin")
        .help("leave it out, and `start` it in its turn")
}
