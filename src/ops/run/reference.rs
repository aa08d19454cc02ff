//! Has a Python function compute what the outputs should be.

use serde_json::{Value, json};

use super::input::Input;
use super::location::Location;
use crate::format::Number;
use crate::manifest::Reference;
use crate::os::{Invocation, WorkFolder, env};
use crate::{ElementType, Error, ErrorKind, Parameter, Result};

const CALLER: &str = include_str!("../../../toolchain/reference.py");

/// One call of a reference, while its arguments are gathered.
pub(super) struct ReferenceCall<'a> {
    reference: &'a Reference,
    folder: WorkFolder,
    inputs: Vec<Value>,
}

impl<'a> ReferenceCall<'a> {
    pub fn new(reference: &'a Reference) -> Result<Self> {
        let file = &reference.file;
        file.metadata()
            .map_err(|cause| Error::io("read", file, cause))?;
        Ok(Self {
            reference,
            folder: WorkFolder::new()?,
            inputs: Vec::new(),
        })
    }

    pub fn add_scalar(&mut self, value: Number) {
        self.inputs.push(json!({ "value": value }));
    }

    pub fn add_buffer(&mut self, bytes: &[u8], element: ElementType, shape: &[u64]) -> Result<()> {
        let file = format!("{}.in", self.inputs.len());
        self.folder.write(&file, bytes)?;
        self.inputs
            .push(json!({ "file": file, "element": element, "shape": shape }));
        Ok(())
    }

    /// What the function gives for each of `outputs`, if anything.
    pub fn finish(self, outputs: &[&Parameter]) -> Result<Vec<Option<Input>>> {
        let Reference {
            file,
            function,
            constants,
        } = self.reference;
        let title = format!("{}:{function}", file.display());
        let request = json!({
            "file": file.to_string_lossy(),
            "function": function,
            "inputs": self.inputs,
            "constants": constants,
            "outputs": Vec::from_iter(outputs.iter().map(|it| it.name())),
        });
        self.folder.write("request.json", request.to_string())?;
        let python = env::program("python3").ok_or_else(|| {
            let message = format!("the reference `{title}` needs `python3`, which is not on PATH");
            Error::new(ErrorKind::Unavailable, message)
        })?;
        let caller = self.folder.write("call_reference.py", CALLER)?;
        let outcome = Invocation::new(python)
            .arg("-B")
            .arg(caller)
            .arg(self.folder.path())
            .ask()?;
        if !outcome.succeeded() {
            let error = Error::new(
                ErrorKind::Invalid,
                format!("the reference `{title}` failed"),
            );
            return Err(error.note(outcome.stderr.trim_end()));
        }

        let open = |(index, parameter): (usize, &&Parameter)| {
            let path = self.folder.path().join(format!("{index}.npy"));
            let location = Some(Location { path, name: None }).filter(|it| it.path.exists());
            location
                .map(|it| Input::open_as(&it, title.as_ref(), parameter))
                .transpose()
        };
        let results: Vec<_> = outputs
            .iter()
            .enumerate()
            .map(open)
            .collect::<Result<_>>()?;
        if results.iter().all(Option::is_none) {
            let message = format!("the reference `{title}` ended Python before it returned");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(results)
    }
}
