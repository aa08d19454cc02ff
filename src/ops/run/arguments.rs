//! The design's arguments, with their values, files and references.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;

use super::input::Input;
use super::location::Location;
use super::options::RunOptions;
use super::reference::ReferenceCall;
use super::report::{ArgumentReport, FindingLog};
use super::save::DataOutput;
use super::slot::Slot;
use super::taps::fifo_named;
use crate::Severity;
use crate::build::{parameter_index, scalar_value};
use crate::diagnostic::{Code, Diagnostic, suggestion};
use crate::format::Number;
use crate::manifest::{Reference, ValueRange};
use crate::ops::output_files::FileGuard;
use crate::{Argument, Buffer, Direction, Error, ErrorKind, Parameter, Result, Session};
use crate::{Artifact, Comparison, Program, Tolerance};

/// One for each argument. A scalar's is empty.
pub(super) type Buffers = Vec<Buffer<u8>>;

pub(super) struct Arguments {
    slots: Vec<Slot>,
    fifos: Vec<FifoFiles>,
    outputs: BTreeMap<usize, Location>,
    seed: u64,
    tolerance: Tolerance,
    /// Whether a function is the reference, and so has seen the random inputs.
    has_function: bool,
}

/// What is to become of a FIFO's data.
struct FifoFiles {
    name: String,
    expected: Option<Location>,
    output: Option<Location>,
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
        let fifos = options
            .fifos()
            .into_iter()
            .map(|name| FifoFiles::new(name, options));
        let fifos: Vec<_> = fifos.collect::<Result<_>>()?;
        let of_fifos = fifos.iter().filter_map(|it| it.expected.as_ref());
        for location in inputs.values().chain(expectations.values()).chain(of_fifos) {
            guard.protect(&location.path);
        }
        options
            .reference
            .iter()
            .for_each(|it| guard.protect(&it.file));
        check_range_names(&options.ranges, &parameters)?;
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
                range: None,
                parameter,
                scalar,
                input,
                expected,
            });
        }
        slots
            .iter_mut()
            .try_for_each(|it| it.choose_range(&options.ranges))?;
        let mut arguments = Self {
            slots,
            fifos,
            outputs,
            seed: options.seed,
            tolerance: options.tolerance,
            has_function: options.reference.is_some(),
        };
        log.extend(arguments.unread_input_warning());
        options
            .reference
            .iter()
            .try_for_each(|it| arguments.ask(it))?;
        Ok(arguments)
    }

    /// Has `reference` say what the outputs should be.
    fn ask(&mut self, reference: &Reference) -> Result<()> {
        let mut call = ReferenceCall::new(reference)?;
        for (index, slot) in self.slots.iter_mut().enumerate() {
            if let Some(number) = slot.scalar {
                call.add_scalar(number);
            } else if slot.parameter.direction.is_read() {
                let mut bytes = vec![0; slot.bytes()];
                slot.fill(&mut bytes, self.seed, index)?;
                let element = slot
                    .input
                    .as_ref()
                    .map_or(slot.parameter.element, |it| it.element);
                call.add_buffer(&bytes, element, &slot.parameter.shape)?;
            }
        }
        let outputs = self.slots.iter().filter(|it| it.is_output());
        let results = call.finish(&Vec::from_iter(outputs.map(|it| &it.parameter)))?;
        for (slot, result) in self
            .slots
            .iter_mut()
            .filter(|it| it.is_output())
            .zip(results)
        {
            slot.expected = slot.expected.take().or(result);
        }
        Ok(())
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
        self.slots
            .iter()
            .map(|it| session.alloc(it.bytes()))
            .collect()
    }

    /// Gives every buffer the contents that it has before a launch.
    pub fn fill(&mut self, buffers: &mut Buffers) -> Result<()> {
        for (index, (slot, buffer)) in self.slots.iter_mut().zip(buffers).enumerate() {
            slot.fill(buffer.write()?, self.seed, index)?;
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

    pub fn copy_outputs(&self, buffers: &Buffers) -> Result<Vec<(Parameter, Vec<u8>)>> {
        let outputs = self.slots.iter().zip(buffers).filter(|it| it.0.is_output());
        (outputs.map(|(slot, buffer)| Ok((slot.parameter.clone(), buffer.read()?.to_vec()))))
            .collect()
    }

    /// Claims the files of `--out`.
    pub fn claim_outputs(&self, guard: &FileGuard) -> Result<Vec<DataOutput>> {
        let wanted =
            (self.outputs.iter()).map(|(&it, file)| (it, self.slots[it].parameter.name(), file));
        let fifos = (self.slots.len()..).zip(&self.fifos);
        let fifos = fifos.filter_map(|(index, it)| Some((index, &*it.name, it.output.as_ref()?)));
        DataOutput::claim_all(wanted.chain(fifos), guard)
    }

    /// What those files take their data from: the buffers, and then what the FIFOs have `carried`.
    pub fn values<'a>(
        &'a self,
        buffers: &'a Buffers,
        carried: &'a [(Parameter, Vec<u8>)],
    ) -> Result<Vec<(&'a Parameter, &'a [u8])>> {
        let own = self
            .slots
            .iter()
            .zip(buffers)
            .map(|(slot, buffer)| Ok((&slot.parameter, buffer.read()?)));
        own.chain(carried.iter().map(|it| Ok((&it.0, &*it.1))))
            .collect()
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
                errors.extend(comparison.findings(&slot.parameter.name));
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
        artifact: &Artifact,
        log: &mut FindingLog<'_>,
    ) -> Result<Vec<ArgumentReport>> {
        let report = |(index, slot): (usize, &mut Slot)| {
            let simulated = simulated.map(|all| all[index].read()).transpose()?;
            slot.report(buffers[index].read()?, simulated, self.tolerance, log)
        };
        let reports: Vec<_> = self
            .slots
            .iter_mut()
            .enumerate()
            .map(report)
            .collect::<Result<_>>()?;
        for (index, report) in reports.iter().enumerate() {
            log.extend(
                report
                    .comparisons
                    .iter()
                    .flat_map(|it| self.findings(index, report, it, artifact)),
            );
        }
        if log.has_error() {
            log.extend(self.forgotten_input().map(|name| {
                Diagnostic::new_note(format!("the input `{name}` was random"))
                    .coded(Code::RandomInput)
                    .help(format!(
                        "give it with `--in {name}=FILE`, or in a test case's `in`"
                    ))
            }));
        }
        Ok(reports)
    }

    /// An input that was random, though the outputs are compared with a file.
    fn forgotten_input(&self) -> Option<&str> {
        self.random_input()
            .filter(|_| self.has_reference() && !self.has_function)
    }

    /// What to try before any guess from the pattern of wrong elements.
    fn likeliest_remedy(&self, artifact: &Artifact) -> Option<String> {
        if let Some(name) = self.forgotten_input() {
            return Some(format!("the input `{name}` was random, so give it first"));
        }
        let warning = (artifact.warnings().iter()).find(|it| it.severity == Severity::Warning)?;
        Some(format!(
            "first look at the warning above: {}",
            warning.message
        ))
    }

    /// As [`Self::report`], for what the FIFOs have `carried`.
    pub fn report_fifos(
        &self,
        carried: &[(Parameter, Vec<u8>)],
        log: &mut FindingLog<'_>,
    ) -> Result<Vec<ArgumentReport>> {
        let report = |(files, (parameter, data)): (&FifoFiles, &(Parameter, Vec<u8>))| {
            let expected = files.expected.as_ref().map(|it| Input::open(it, parameter));
            let context =
                |it: Error| it.note(format!("that is all that passed through @{}", files.name));
            let mut slot = Slot::of_fifo(parameter, expected.transpose().map_err(context)?);
            let report = slot.report(data, None, self.tolerance, log)?;
            log.extend(
                report
                    .comparisons
                    .iter()
                    .flat_map(|it| it.findings(&slot.parameter.name)),
            );
            Ok(report)
        };
        self.fifos.iter().zip(carried).map(report).collect()
    }

    /// The findings of a comparison, with where the first wrong element came from.
    fn findings(
        &self,
        index: usize,
        report: &ArgumentReport,
        comparison: &Comparison,
        artifact: &Artifact,
    ) -> Vec<Diagnostic> {
        let name = &report.parameter.name;
        let mut findings = comparison.findings(name);
        let origin = comparison
            .first_mismatch
            .filter(|_| !comparison.passed())
            .and_then(|first| {
                let scalars: Vec<_> = self
                    .slots
                    .iter()
                    .filter_map(|it| Some(it.scalar?.bits()))
                    .collect();
                let byte = first * report.shown_as.size() as u64;
                let origin =
                    artifact
                        .read_design()?
                        .model
                        .ok()?
                        .origin(&scalars, index as u32, byte)?;
                Some(format!(
                    "the first wrong element, {}, {origin}",
                    comparison.place(name, first)
                ))
            });
        if let Some(origin) = origin {
            findings[0].notes.push(origin);
        }
        if let Some(mismatch) = findings.iter_mut().find(|it| it.is_error()) {
            mismatch.help.splice(..0, self.likeliest_remedy(artifact));
        }
        findings
    }
}

impl FifoFiles {
    fn new(name: String, options: &RunOptions) -> Result<Self> {
        let file = |flag: &str, assignments: &[OsString], parse: fn(&OsStr) -> Location| {
            let own = assignments
                .iter()
                .filter(|it| fifo_named(it).as_ref() == Some(&name));
            let values = own.map(|it| it.as_bytes().splitn(2, |&byte| byte == b'=').nth(1));
            match values.collect::<Vec<_>>()[..] {
                [] => Ok(None),
                [Some(value @ [_, ..])] => Ok(Some(parse(OsStr::from_bytes(value)))),
                _ => Err(Error::new(
                    ErrorKind::Usage,
                    format!("{flag} takes `@{name}=FILE`, once"),
                )),
            }
        };
        let expected = file("--expect", &options.expectations, Location::to_read)?;
        let output = file("--out", &options.outputs, Location::to_write)?;
        Ok(Self {
            name,
            expected,
            output,
        })
    }
}

fn check_range_names(ranges: &[ValueRange], parameters: &[Parameter]) -> Result<()> {
    let is_input = |name: &&String| {
        parameters
            .iter()
            .any(|it| it.name == **name && !it.is_scalar() && it.direction.is_read())
    };
    match ranges
        .iter()
        .filter_map(|it| it.argument.as_ref())
        .find(|it| !is_input(it))
    {
        Some(name) => Err(usage(
            format!("`{name}` is given a range, but is no input buffer"),
            parameters,
        )),
        None => Ok(()),
    }
}

/// The value of each `ARG=VALUE`, by the parameter's index.
fn assign<'a>(
    flag: &str,
    assignments: &'a [OsString],
    parameters: &[Parameter],
) -> Result<BTreeMap<usize, &'a OsStr>> {
    let mut values = BTreeMap::new();
    let takes_fifos = matches!(flag, "--out" | "--expect");
    for assignment in assignments
        .iter()
        .filter(|it| !takes_fifos || fifo_named(it).is_none())
    {
        let given = assignment.display();
        let refuse = |why: &str| usage(format!("{flag} {given}: {why}"), parameters);
        let mut parts = assignment.as_bytes().splitn(2, |&byte| byte == b'=');
        let (Some(key), Some(value @ [_, ..])) = (parts.next(), parts.next()) else {
            return Err(refuse("write a position or a name, `=`, and a value"));
        };
        let key = String::from_utf8_lossy(key);
        let key = key.trim_start_matches('%');
        let Some(index) = parameter_index(parameters, key) else {
            let near = suggestion(key, parameters.iter().map(Parameter::name));
            let error = refuse("there is no such argument");
            return Err(match near.filter(|_| key.parse::<usize>().is_err()) {
                Some(help) => error.help(help),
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
    let value = match given {
        _ if !parameter.is_scalar() => Ok(None),
        Some(text) => scalar_value(parameter, &text.to_string_lossy()).map(Some),
        None if let Some(bits) = parameter.value => Ok(Some(Number::from_bits(*element, bits))),
        None if parameter.direction == Direction::Unused => Ok(Number::from_integer(*element, 0)),
        None => {
            let message = format!("the scalar argument `{name}` needs a value");
            Err(Error::new(ErrorKind::Usage, message))
        }
    };
    value.map_err(|error| error.help(format!("give one, as in `--arg {name}=1`")))
}

/// Works out the extents that depend on the scalars.
fn resolve_extents(
    parameters: &mut [Parameter],
    scalars: &[Option<Number>],
    artifact: &Artifact,
) -> Result<()> {
    let is_open = |it: &Parameter| !it.is_scalar() && it.extent.is_none();
    let reading = (parameters.iter().any(is_open)).then(|| artifact.read_design());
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
