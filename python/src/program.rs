//! A loaded design, and its runs.

use std::collections::BTreeMap;
use std::ptr;

use npu_build::{Argument, Artifact, Buffer, Direction, Parameter, Run};
use pyo3::prelude::*;
use serde_json::json;

use crate::buffer::Memory;
use crate::detached::Detached;
use crate::findings::{Error, Finding, findings, raise};
use crate::signals::TICK;

#[pyclass(frozen)]
pub struct Program {
    program: Detached<npu_build::Program>,
    /// Its name, its device and its parameters, in JSON.
    #[pyo3(get)]
    description: String,
}

#[derive(FromPyObject)]
enum Value {
    Buffer(Py<Memory>),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

/// A parameter, with what the caller gave for it.
type Binding<'a> = (&'a Parameter, &'a Value);

/// A buffer goes to any number of inputs, or to one output.
enum Loan<'a> {
    Shared(&'a Buffer<u8>),
    Exclusive(&'a mut Buffer<u8>),
}

impl Program {
    pub fn new(program: npu_build::Program, artifact: &Artifact) -> Self {
        let description = json!([artifact.name(), artifact.device(), program.parameters()]);
        Self {
            program: Detached::new(program),
            description: description.to_string(),
        }
    }

    fn start(&self, bindings: &[Binding<'_>]) -> PyResult<Run> {
        // In the order of their addresses, so that two threads never wait for each other.
        let memories: BTreeMap<_, _> = (bindings.iter())
            .filter_map(|it| Some((ptr::from_ref(it.1.memory()?), it.1.memory()?)))
            .collect();
        let guards = memories.values().map(|it| it.lock_for_run());
        let mut guards = guards.collect::<Result<Vec<_>, _>>().map_err(raise)?;
        let loans = guards.iter_mut().map(|guard| Loan::Exclusive(guard));
        let mut loans: BTreeMap<_, _> = memories.into_keys().zip(loans).collect();

        let mut arguments = Vec::with_capacity(bindings.len());
        for &(parameter, value) in bindings {
            let argument: Argument<'_> = match *value {
                Value::Signed(number) => number.into(),
                Value::Unsigned(number) => number.into(),
                Value::Float(number) => number.into(),
                Value::Buffer(ref memory) => {
                    let key = ptr::from_ref(memory.get());
                    let shared = match (loans.remove(&key), is_written(parameter)) {
                        (Some(Loan::Exclusive(buffer)), true) => {
                            arguments.push(Argument::named(parameter.name(), buffer));
                            continue;
                        }
                        (Some(Loan::Exclusive(buffer)), false) => &*buffer,
                        (Some(Loan::Shared(buffer)), false) => buffer,
                        _ => return Err(aliased(parameter)),
                    };
                    loans.insert(key, Loan::Shared(shared));
                    shared.into()
                }
            };
            arguments.push(Argument::named(parameter.name(), argument));
        }
        self.program.start(arguments).map_err(raise)
    }
}

#[pymethods]
impl Program {
    /// That of the latest run, as JSON and as text.
    fn profile(&self, py: Python<'_>) -> PyResult<(String, String)> {
        let profile = py.detach(|| self.program.profile());
        let profile = profile.ok_or_else(|| Error::new_err(("the run left no profile", "run")))?;
        Ok((json!(profile).to_string(), profile.to_string()))
    }

    /// Takes a value or `None` for each parameter, and returns the run's warnings.
    fn run(&self, py: Python<'_>, values: Vec<Option<Value>>) -> PyResult<Vec<Finding>> {
        let pairs = self.program.parameters().iter().zip(&values);
        let bindings = pairs.filter_map(|(parameter, value)| Some((parameter, value.as_ref()?)));
        let bindings: Vec<_> = bindings.collect();
        py.detach(|| {
            let run = self.start(&bindings)?;
            while !run.wait_for(TICK) {
                if let Err(interrupt) = Python::attach(|py| py.check_signals()) {
                    run.cancel();
                    let _ = run.wait();
                    return Err(interrupt);
                }
            }
            let report = run.wait().map_err(raise)?;
            let outputs = bindings.iter().filter(|it| is_written(it.0));
            let mut outputs = outputs.filter_map(|it| it.1.memory());
            outputs.try_for_each(Memory::refresh_views).map_err(raise)?;
            Ok(findings(report.warnings()))
        })
    }
}

impl Value {
    fn memory(&self) -> Option<&Memory> {
        match self {
            Self::Buffer(memory) => Some(memory.get()),
            _ => None,
        }
    }
}

fn is_written(parameter: &Parameter) -> bool {
    matches!(parameter.direction(), Direction::Out | Direction::InOut)
}

fn aliased(parameter: &Parameter) -> PyErr {
    let name = parameter.name();
    let message = format!(
        "argument `{name}` shares its buffer with another, and one is an output; \
         give each output a buffer of its own"
    );
    Error::new_err((message, "argument"))
}
