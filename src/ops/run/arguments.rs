//! The design's arguments, with their values, files and references.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;

use super::contents::{self, Summary, Unwritten};
use super::input::Input;
use super::location::Location;
use super::options::RunOptions;
use super::report::{ArgumentReport, FindingLog};
use super::save::DataOutput;
use crate::arch::ParameterKind;
use crate::diagnostic::{Code, Diagnostic, nearest};
use crate::format::Number;
use crate::ops::output_files::FileGuard;
use crate::ops::subject::read_design;
use crate::{Argument, Buffer, Direction, Error, ErrorKind, Parameter, Result, Session};
use crate::{Artifact, Comparison, Program, Tolerance};

/// One for each argument. A scalar's is empty.
pub(super) type Buffers = Vec<Buffer<u8>>;

pub(super) struct Arguments {
    slots: Vec<Slot>,
    outputs: BTreeMap<usize, Location>,
    seed: u64,
    tolerance: Tolerance,
}

struct Slot {
    parameter: Parameter,
    scalar: Option<Number>,
    input: Option<Input>,
    expected: Option<Input>,
}

impl Arguments {
    /// Finds every fault that it can before anything is launched.
    pub fn resolve(
        options: &RunOptions,
        program: &Program,
        artifact: &Artifact,
        guard: &FileGuard,
        log: &mut FindingLog<'_>,
    ) -> Result<Self> {
        let mut parameters = program.parameters().to_vec();
        let given = assign("--arg", &options.scalars, &parameters)?;
        let scalars = parameters.iter().enumerate();
        let scalars = scalars.map(|(index, it)| scalar(it, given.get(&index).copied()));
        let scalars: Vec<_> = scalars.collect::<Result<_>>()?;
        resolve_extents(&mut parameters, &scalars, artifact)?;

        let locate = |flag, assignments, parse: fn(&OsStr) -> Location| -> Result<BTreeMap<_, _>> {
            let given = assign(flag, assignments, &parameters)?.into_iter();
            Ok(given.map(|(index, it)| (index, parse(it))).collect())
        };
        let inputs = locate("--in", &options.inputs, Location::to_read)?;
        let expectations = locate("--expect", &options.expectations, Location::to_read)?;
        let outputs = locate("--out", &options.outputs, Location::to_write)?;
        for location in inputs.values().chain(expectations.values()) {
            guard.protect(&location.path);
        }
        let mut slots = Vec::new();
        for (index, (mut parameter, scalar)) in parameters.into_iter().zip(scalars).enumerate() {
            if expectations.contains_key(&index) && !parameter.direction.is_written() {
                let message = format!("--expect: the design never writes `{}`", parameter.name);
                return Err(usage(message, program.parameters()));
            }
            let open = |files: &BTreeMap<usize, Location>| {
                let file = files.get(&index);
                file.map(|file| Input::open(file, &parameter)).transpose()
            };
            let (input, expected) = (open(&inputs)?, open(&expectations)?);
            for file in input.iter().chain(&expected) {
                log.extend(file.findings.clone());
                parameter.bytes = parameter.bytes.max(file.bytes as u64);
            }
            slots.push(Slot {
                parameter,
                scalar,
                input,
                expected,
            });
        }
        let arguments = Self {
            slots,
            outputs,
            seed: options.seed,
            tolerance: options.tolerance,
        };
        log.extend(arguments.unread_input_warning());
        Ok(arguments)
    }

    /// The name of the first input that gets random data.
    fn random_input(&self) -> Option<&str> {
        let mut unfilled =
            (self.slots.iter()).filter(|it| it.input.is_none() && it.scalar.is_none());
        let input = unfilled.find(|it| it.parameter.direction == Direction::In)?;
        Some(&input.parameter.name)
    }

    /// A warning if a file fills an output while an input has none, as if the two were swapped.
    fn unread_input_warning(&self) -> Option<Diagnostic> {
        let mut filled = self.slots.iter().filter(|it| it.input.is_some());
        let output = filled.find(|it| it.parameter.direction == Direction::Out)?;
        let (output, input) = (&output.parameter.name, self.random_input()?);
        let message = format!("--in fills `{output}`, which the design never reads");
        let warning = Diagnostic::warning(message).coded(Code::UnreadInput);
        Some(warning.note(format!("its input `{input}` gets random data")))
    }

    fn has_reference(&self) -> bool {
        self.slots.iter().any(|it| it.expected.is_some())
    }

    pub fn allocate(&self, session: &Session) -> Result<Buffers> {
        let allocate = |slot: &Slot| match slot.scalar {
            Some(_) => session.alloc(0),
            None => session.alloc(slot.parameter.elements() * slot.parameter.element.size()),
        };
        self.slots.iter().map(allocate).collect()
    }

    /// Gives every buffer the contents that it has before a launch.
    pub fn fill(&mut self, buffers: &mut Buffers) -> Result<()> {
        for (index, (slot, buffer)) in self.slots.iter_mut().zip(buffers).enumerate() {
            let (bytes, starts_as_sentinel) = (buffer.write()?, slot.starts_as_sentinel());
            if let Some(input) = &mut slot.input {
                input.fill(bytes)?;
            } else if starts_as_sentinel {
                contents::fill_with_sentinel(bytes);
            } else if slot.parameter.direction.is_read() {
                let seed = self.seed.rotate_left(8) ^ index as u64;
                contents::fill_randomly(bytes, slot.parameter.element, seed);
            }
        }
        Ok(())
    }

    pub fn list<'a>(&self, buffers: &'a mut Buffers) -> Vec<Argument<'a>> {
        let argument = |(slot, buffer): (&Slot, &'a mut Buffer<u8>)| match slot.scalar {
            None => buffer.into(),
            Some(number) if slot.parameter.element.is_float() => number.value().into(),
            Some(number) => number.bits().into(),
        };
        self.slots.iter().zip(buffers).map(argument).collect()
    }

    pub fn digest_outputs(&self, buffers: &Buffers) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        for (slot, buffer) in self.slots.iter().zip(buffers) {
            if slot.is_output() {
                hasher.write(buffer.read()?);
            }
        }
        Ok(hasher.finish())
    }

    /// Claims the files of `--out`.
    pub fn claim_outputs(&self, guard: &FileGuard) -> Result<Vec<DataOutput>> {
        let wanted = (self.outputs.iter()).map(|(&it, file)| (it, &self.slots[it].parameter, file));
        DataOutput::claim_all(wanted, guard)
    }

    /// Whether every launch should give what `--expect` names, even with no fresh buffers.
    pub fn expects_every_launch(&self) -> bool {
        let is_updated = |it: &Slot| it.parameter.direction == Direction::InOut;
        self.has_reference() && !self.slots.iter().any(is_updated)
    }

    /// An error for each output that is not what `--expect` names.
    pub fn mismatches(&mut self, buffers: &Buffers) -> Result<Vec<Diagnostic>> {
        let mut errors = Vec::new();
        for (slot, buffer) in self.slots.iter_mut().zip(buffers) {
            if let Some(comparison) = slot.compare(buffer.read()?, self.tolerance)? {
                errors.extend(comparison.findings(&slot.parameter.name, &slot.parameter.shape));
            }
        }
        errors.retain(Diagnostic::is_error);
        Ok(errors)
    }

    /// Sums up each argument, and compares the outputs with files and with the simulator's.
    pub fn report(
        &mut self,
        buffers: &Buffers,
        simulated: Option<&Buffers>,
        log: &mut FindingLog<'_>,
    ) -> Result<Vec<ArgumentReport>> {
        let report = |(index, slot): (usize, &mut Slot)| {
            let simulated = simulated.map(|all| all[index].read()).transpose()?;
            slot.report(buffers[index].read()?, simulated, self.tolerance, log)
        };
        let reports: Result<Vec<_>> = self.slots.iter_mut().enumerate().map(report).collect();
        if log.has_error() && self.has_reference() {
            log.extend(self.random_input().map(|name| {
                Diagnostic::new_note(format!("the input `{name}` was random"))
                    .coded(Code::RandomInput)
                    .help(format!("give it with `--in {name}=FILE`"))
            }));
        }
        reports
    }
}

impl Slot {
    /// A hardware trace does not count: it has no right answer, and seldom fills its buffer.
    fn is_output(&self) -> bool {
        self.parameter.direction.is_written() && self.parameter.kind == ParameterKind::Buffer
    }

    fn starts_as_sentinel(&self) -> bool {
        self.is_output() && self.parameter.direction == Direction::Out && self.input.is_none()
    }

    fn compare(&mut self, bytes: &[u8], tolerance: Tolerance) -> Result<Option<Comparison>> {
        let Some(expected) = &mut self.expected else {
            return Ok(None);
        };
        let (against, stored) = (expected.path.display().to_string(), expected.stored);
        let mut comparison = Comparison::new(against, expected.element, tolerance);
        comparison.rounded_from = expected.rounded_from();
        expected.read(|range, piece| {
            comparison.add(&bytes[range], piece, stored);
            Ok(())
        })?;
        Ok(Some(comparison))
    }

    fn report(
        &mut self,
        bytes: &[u8],
        simulated: Option<&[u8]>,
        tolerance: Tolerance,
        log: &mut FindingLog<'_>,
    ) -> Result<ArgumentReport> {
        let mut comparisons = Vec::from_iter(self.compare(bytes, tolerance)?);
        let parameter = &self.parameter;
        let unwritten = self
            .starts_as_sentinel()
            .then(|| Unwritten::find(bytes))
            .flatten();
        log.extend(unwritten.map(|it| it.warning(parameter)));
        let file = self.expected.as_ref().or(self.input.as_ref());
        let element = file.map_or(parameter.element, |file| file.element);

        if let Some(simulated) = simulated.filter(|_| self.is_output()) {
            let mut comparison = Comparison::new("the simulator".into(), element, tolerance);
            comparison.add(bytes, simulated, element);
            comparisons.push(comparison);
        }
        let (name, shape) = (&parameter.name, &parameter.shape);
        log.extend(comparisons.iter().flat_map(|it| it.findings(name, shape)));

        let is_shown = self.scalar.is_none() && parameter.direction != Direction::Unused;
        Ok(ArgumentReport {
            parameter: parameter.clone(),
            shown_as: element,
            elements: self.scalar.is_none().then(|| bytes.len() / element.size()),
            value: self.scalar,
            file: self.input.as_ref().map(|it| it.path.display().to_string()),
            glance: is_shown.then(|| Summary::of(element, bytes)),
            unwritten_bytes: unwritten.map_or(0, |it| it.bytes),
            comparisons,
        })
    }
}

/// The value of each `ARG=VALUE`, by the parameter's index.
fn assign<'a>(
    flag: &str,
    assignments: &'a [OsString],
    parameters: &[Parameter],
) -> Result<BTreeMap<usize, &'a OsStr>> {
    let mut values = BTreeMap::new();
    for assignment in assignments {
        let given = assignment.display();
        let refuse = |why: &str| usage(format!("{flag} {given}: {why}"), parameters);
        let mut parts = assignment.as_bytes().splitn(2, |&byte| byte == b'=');
        let (Some(key), Some(value @ [_, ..])) = (parts.next(), parts.next()) else {
            return Err(refuse("write a position or a name, `=`, and a value"));
        };
        let key = String::from_utf8_lossy(key);
        let key = key.trim_start_matches('%');
        let by_position = key.parse().ok().filter(|&index| index < parameters.len());
        let Some(index) = by_position.or_else(|| parameters.iter().position(|it| it.name == key))
        else {
            let near = nearest(key, parameters.iter().map(Parameter::name));
            let error = refuse("there is no such argument");
            return Err(match near.filter(|_| key.parse::<usize>().is_err()) {
                Some(near) => error.help(format!("did you mean `{near}`?")),
                None => error,
            });
        };
        match (parameters[index].is_scalar(), flag == "--arg") {
            (true, false) => return Err(refuse("that is a scalar, which --arg sets")),
            (false, true) => return Err(refuse("that is a buffer, which --in fills")),
            _ if values.insert(index, OsStr::from_bytes(value)).is_some() => {
                return Err(refuse("that argument is given twice"));
            }
            _ => {}
        }
    }
    Ok(values)
}

fn usage(message: String, parameters: &[Parameter]) -> Error {
    let describe = |(index, it): (usize, &Parameter)| {
        let (name, direction) = (&it.name, it.direction);
        format!("\n{index}  {name} ({direction}) {}", it.declared_type)
    };
    let all: String = parameters.iter().enumerate().map(describe).collect();
    Error::new(ErrorKind::Usage, message).note(format!("the design's arguments are:{all}"))
}

fn scalar(parameter: &Parameter, given: Option<&OsStr>) -> Result<Option<Number>> {
    let Parameter { name, element, .. } = parameter;
    let message = match given.map(OsStr::to_string_lossy) {
        _ if !parameter.is_scalar() => return Ok(None),
        None if parameter.direction == Direction::Unused => {
            return Ok(Number::from_integer(*element, 0));
        }
        None => format!("the scalar argument `{name}` needs a value"),
        Some(text) => match Number::parse(*element, &text) {
            Some(number) => return Ok(Some(number)),
            None => format!("`{text}` is not a value of `{name}`, which is {element}"),
        },
    };
    Err(Error::new(ErrorKind::Usage, message).help(format!("give one, as in `--arg {name}=1`")))
}

/// Works out the extents that depend on the scalars.
fn resolve_extents(
    parameters: &mut [Parameter],
    scalars: &[Option<Number>],
    artifact: &Artifact,
) -> Result<()> {
    let is_open = |it: &Parameter| !it.is_scalar() && it.extent.is_none();
    let reading = (parameters.iter().any(is_open)).then(|| read_design(artifact));
    let Some(Ok(model)) = reading.flatten().map(|reading| reading.model) else {
        return Ok(());
    };
    let bits: Vec<_> = scalars.iter().flatten().map(|it| it.bits()).collect();
    for (parameter, extent) in parameters.iter_mut().zip(model.extents(&bits)?) {
        if is_open(parameter) {
            (parameter.extent, parameter.bytes) = (Some(extent), parameter.bytes.max(extent));
        }
    }
    Ok(())
}
