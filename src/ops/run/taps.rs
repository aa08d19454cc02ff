//! The FIFOs that `--out` and `--expect` name, as `@NAME`.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::arch::{ParameterKind, TileKind};
use crate::design::{Model, element_type};
use crate::diagnostic::nearest;
use crate::sim::os_error;
use crate::{Artifact, Direction, ElementType, Error, ErrorKind, Parameter, Result};

/// A FIFO whose data the simulator keeps.
#[derive(Clone, Debug)]
pub(super) struct Tap {
    /// Its index in the model.
    pub fifo: u32,
    /// The worker fills it at the end of each launch.
    pub file: Arc<File>,
    /// One object, as if it were an output of the design.
    pub object: Parameter,
}

/// The name in `@NAME=FILE`.
pub(super) fn fifo_named(assignment: &OsString) -> Option<String> {
    let key = assignment.as_bytes().split(|&it| it == b'=').next()?;
    Some(String::from_utf8_lossy(key.strip_prefix(b"@")?).into())
}

impl Tap {
    pub fn all(artifact: &Artifact, names: &[String]) -> Result<Vec<Self>> {
        let Some(reading) = names.first().and_then(|_| artifact.read_design()) else {
            return Ok(Vec::new());
        };
        let model = reading.model?;
        names.iter().map(|name| Self::new(&model, name)).collect()
    }

    fn new(model: &Model, name: &str) -> Result<Self> {
        let Some(index) = model.fifos.iter().position(|it| it.name == name) else {
            let names: Vec<_> = model.fifos.iter().map(|it| &*it.name).collect();
            let error = Error::new(ErrorKind::Usage, format!("the design has no FIFO @{name}"));
            return Err(match nearest(name, names.iter().copied()) {
                Some(near) => error.help(format!("did you mean @{near}?")),
                None if names.is_empty() => error.note("it has none at all"),
                None => error.note(format!("it has @{}", names.join(", @"))),
            });
        };
        let (fifo, end) = (&model.fifos[index], &model.fifos[index].producer);
        if end.stream_port.is_some() && model.tiles[end.tile].kind != TileKind::Shim {
            return Err(
                model.unsupported(fifo.span, "keeping what a core writes straight to a stream")
            );
        }
        let known = element_type(end.object.element);
        let element = known.unwrap_or(ElementType::U8);
        let shape = end.object.shape.iter().flatten().copied().collect();
        let file = tempfile::tempfile().map_err(|cause| os_error("keep a FIFO's data", cause))?;
        Ok(Self {
            fifo: index as u32,
            file: Arc::new(file),
            object: Parameter {
                name: name.into(),
                kind: ParameterKind::Buffer,
                declared_type: format!(
                    "objects of {} {element}",
                    end.bytes() / element.size() as u64
                ),
                element,
                shape: if known.is_some() {
                    shape
                } else {
                    vec![end.bytes()]
                },
                direction: Direction::Out,
                value: None,
                bytes: end.bytes(),
                extent: None,
            },
        })
    }

    /// What the latest launch passed through it, with an output's description that fits that.
    pub fn read(&self) -> Result<(Parameter, Vec<u8>)> {
        let unreadable = |cause| os_error("read a FIFO's data", cause);
        let bytes = self.file.metadata().map_err(unreadable)?.len();
        let mut data = vec![0; bytes as usize];
        self.file.read_exact_at(&mut data, 0).map_err(unreadable)?;
        let mut all = self.object.clone();
        all.shape.insert(0, bytes / all.bytes.max(1));
        (all.bytes, all.extent) = (bytes, Some(bytes));
        Ok((all, data))
    }
}
