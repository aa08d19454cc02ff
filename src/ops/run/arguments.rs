//! The design's arguments, with what the command line says of each.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;

use clap::Args;

use super::compare::{Comparison, Tolerance};
use super::contents::{self, Glance, Unwritten};
use super::files::Files;
use super::input::Input;
use super::launch::{self, Launcher};
use super::location::Location;
use super::report::{ArgumentReport, Findings};
use super::save::DataOutput;
use crate::arch::ParameterKind;
use crate::cli::files::FileGuard;
use crate::diagnostic::{Diagnostic, nearest};
use crate::format::tensor::Number;
use crate::{Argument, Buffer, Direction, Error, ErrorKind, Parameter, Result, Session};

#[derive(Debug, Args)]
#[command(next_help_heading = "Data")]
pub(super) struct ArgumentOptions {
    /// Fill an argument from a file [default: random data]
    #[arg(long = "in", alias = "input", value_name = "ARG=FILE")]
    inputs: Vec<OsString>,

    /// Save an argument after the run
    #[arg(long = "out", alias = "output", value_name = "ARG=FILE")]
    outputs: Vec<OsString>,

    /// Compare an output with a file, and fail if they differ
    #[arg(long = "expect", value_name = "ARG=FILE")]
    expectations: Vec<OsString>,

    /// Give a scalar argument its value
    #[arg(long = "arg", value_name = "ARG=VALUE")]
    scalars: Vec<OsString>,

    /// Choose other random data
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
}

/// One for each argument. A scalar's is empty.
pub(super) type Buffers = Vec<Buffer<u8>>;

pub(super) struct Arguments {
    slots: Vec<Slot>,
    outputs: BTreeMap<usize, Location>,
    seed: u64,
    /// Said only after a failure.
    random_input: Option<Diagnostic>,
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
        options: &ArgumentOptions,
        launcher: &Launcher,
        guard: &FileGuard,
        findings: &mut Findings,
    ) -> Result<Self> {
        let mut parameters = launcher.program.parameters().to_vec();
        let given = assign("--arg", &options.scalars, &parameters)?;
        let scalars = parameters.iter().enumerate();
        let scalars = scalars.map(|(index, it)| scalar(it, given.get(&index).copied()));
        let scalars: Vec<_> = scalars.collect::<Result<_>>()?;
        measure(&mut parameters, &scalars, launcher)?;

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
        let files = Files {
            inputs: &inputs,
            expectations: &expectations,
        };
        findings.extend(files.unread_input(&parameters));
        let random_input = files.random_input(&parameters);
        let mut slots = Vec::new();
        for (index, (mut parameter, scalar)) in parameters.into_iter().zip(scalars).enumerate() {
            if expectations.contains_key(&index) && !parameter.direction.is_written() {
                let message = format!("--expect: the design never writes `{}`", parameter.name);
                return Err(usage(message, launcher.program.parameters()));
            }
            let open = |files: &BTreeMap<usize, Location>| {
                let file = files.get(&index);
                file.map(|file| Input::open(file, &parameter)).transpose()
            };
            let (input, expected) = (open(&inputs)?, open(&expectations)?);
            for file in input.iter().chain(&expected) {
                findings.extend(file.findings.clone());
                parameter.bytes = parameter.bytes.max(file.bytes as u64);
            }
            slots.push(Slot {
                parameter,
                scalar,
                input,
                expected,
            });
        }
        Ok(Self {
            slots,
            outputs,
            seed: options.seed,
            random_input,
        })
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
    pub fn outputs(&self, guard: &FileGuard) -> Result<Vec<DataOutput>> {
        let outputs = self.outputs.iter();
        DataOutput::claim_all(
            outputs.map(|(&it, location)| (it, &self.slots[it].parameter, location)),
            guard,
        )
    }

    /// Whether every launch should give what `--expect` names, even with no fresh buffers.
    pub fn expects_every_launch(&self) -> bool {
        let mut slots = self.slots.iter();
        slots.clone().any(|it| it.expected.is_some())
            && slots.all(|it| it.parameter.direction != Direction::InOut)
    }

    /// An error for each output that is not what `--expect` names.
    pub fn mismatches(
        &mut self,
        buffers: &Buffers,
        tolerance: Tolerance,
    ) -> Result<Vec<Diagnostic>> {
        let mut errors = Vec::new();
        for (slot, buffer) in self.slots.iter_mut().zip(buffers) {
            let failed = slot
                .compare(buffer.read()?, tolerance)?
                .filter(|it| !it.passed());
            errors.extend(failed.map(|it| it.failure(&slot.parameter)));
        }
        Ok(errors)
    }

    /// Sums up each argument, and compares the outputs with files and with the simulator's.
    pub fn examine(
        &mut self,
        buffers: &Buffers,
        simulated: Option<&Buffers>,
        tolerance: Tolerance,
        findings: &mut Findings,
    ) -> Result<Vec<ArgumentReport>> {
        let examine = |(index, slot): (usize, &mut Slot)| {
            let simulated = simulated.map(|all| all[index].read()).transpose()?;
            slot.examine(buffers[index].read()?, simulated, tolerance, findings)
        };
        let reports: Result<Vec<_>> = self.slots.iter_mut().enumerate().map(examine).collect();
        if findings.has_error() {
            findings.extend(self.random_input.take());
        }
        reports
    }
}

impl Slot {
    /// A hardware trace is not: it has no right answer, and seldom fills its buffer.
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

    fn examine(
        &mut self,
        bytes: &[u8],
        simulated: Option<&[u8]>,
        tolerance: Tolerance,
        findings: &mut Findings,
    ) -> Result<ArgumentReport> {
        let mut comparisons = Vec::from_iter(self.compare(bytes, tolerance)?);
        let parameter = &self.parameter;
        let unwritten = self
            .starts_as_sentinel()
            .then(|| Unwritten::find(bytes))
            .flatten();
        findings.extend(unwritten.map(|it| it.warning(parameter)));
        let file = self.expected.as_ref().or(self.input.as_ref());
        let element = file.map_or(parameter.element, |file| file.element);

        if let Some(simulated) = simulated.filter(|_| self.is_output()) {
            let mut comparison = Comparison::new("the simulator".into(), element, tolerance);
            comparison.add(bytes, simulated, element);
            comparisons.push(comparison);
        }
        findings.extend(comparisons.iter().flat_map(|it| it.findings(parameter)));

        let is_shown = self.scalar.is_none() && parameter.direction != Direction::Unused;
        Ok(ArgumentReport {
            parameter: parameter.clone(),
            shown_as: element,
            elements: self.scalar.is_none().then(|| bytes.len() / element.size()),
            value: self.scalar,
            file: self.input.as_ref().map(|it| it.path.display().to_string()),
            glance: is_shown.then(|| Glance::of(element, bytes)),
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
        let refuse = |why: &str| {
            usage(
                format!("{flag} {}: {why}", assignment.display()),
                parameters,
            )
        };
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
        format!(
            "\n{index}  {} ({}) {}",
            it.name, it.direction, it.declared_type
        )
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
fn measure(
    parameters: &mut [Parameter],
    scalars: &[Option<Number>],
    launcher: &Launcher,
) -> Result<()> {
    let is_open = |it: &Parameter| !it.is_scalar() && it.extent.is_none();
    let reading = parameters
        .iter()
        .any(is_open)
        .then(|| launch::read(&launcher.artifact));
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
