//! A program's parameters, and the check of a run's arguments against them.

use std::ops::Range;

use super::argument::{Argument, ArgumentValue};
use super::backend::{Slot, Value};
use super::scratchpad::Scratchpad;
use super::storage::Region;
use crate::arch::{Direction, ElementType, Footprint, Parameter, ParameterKind, WORD_BYTES};
use crate::diagnostic::{Error, ErrorKind, Result, counted, suggestion};
use crate::format::Number;
use crate::format::rounding::nearest_float;

#[derive(Debug)]
pub(super) struct Signature {
    session: u64,
    /// The parameters, and then, if there is no design, the kernel's remaining slots.
    entries: Vec<Parameter>,
    /// How many of those are parameters.
    listed: usize,
    /// Whether the code is unbounded and trusted, so that `&mut` alone tells what is written.
    trusts_caller: bool,
    /// For each entry, the value to use if the caller passes none.
    defaults: Vec<Option<Value>>,
    scratchpad: Option<Scratchpad>,
}

/// What is known of a program's use of its arguments.
#[derive(Debug)]
pub(super) struct SignatureSources<'a> {
    pub declared: Option<&'a [Parameter]>,
    /// Of the control code that will run, unless the simulator runs the design's sequence.
    pub footprint: Option<&'a Footprint>,
    pub slots: Option<&'a [Slot]>,
    pub scratchpad: Option<Scratchpad>,
    /// Whether the control code is the design's own.
    pub original: bool,
    pub trusted: bool,
}

impl Signature {
    /// `scratch` makes a buffer of so many bytes.
    pub fn new(
        session: u64,
        sources: SignatureSources<'_>,
        scratch: impl Fn(usize) -> Result<Region>,
    ) -> Result<Self> {
        let mut entries = sources.declared.unwrap_or_default().to_vec();
        let mut trusts_caller = false;
        if let Some(footprint) = sources.footprint {
            let is_bounded = |it: &Parameter| it.is_scalar() || it.extent.is_some();
            let bounded_by_design = sources.original
                && sources
                    .declared
                    .is_some_and(|all| all.iter().all(is_bounded));
            match &footprint.unbounded {
                Some(_) if bounded_by_design => {}
                Some(_) if sources.trusted => trusts_caller = true,
                Some(why) => return Err(unbounded(why)),
                None => {}
            }
            apply_footprint(&mut entries, footprint, sources.declared.is_some())?;
        }
        if let (Some(scratchpad), None) = (&sources.scratchpad, sources.declared) {
            entries.extend(
                scratchpad
                    .names()
                    .map(|it| undeclared_scalar(it.into(), ElementType::U32)),
            );
        }
        let listed = entries.len();
        if let Some(slots) = sources.slots {
            check_room(&entries, slots)?;
            if sources.declared.is_none() {
                entries.extend(slots.iter().enumerate().skip(listed).map(undeclared));
            }
        }
        let default = |(index, entry): (usize, &Parameter)| match entry.kind {
            ParameterKind::Trace => scratch(entry.bytes as usize).map(|it| Some(Value::Buffer(it))),
            _ if entry.value.is_some() => Ok(entry.value.map(Value::Scalar)),
            _ if index >= listed => Ok(Some(Value::Scalar(0))),
            _ => Ok(None),
        };
        let defaults = entries.iter().enumerate().map(default);
        Ok(Self {
            defaults: defaults.collect::<Result<_>>()?,
            session,
            entries,
            listed,
            trusts_caller,
            scratchpad: sources.scratchpad,
        })
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.entries[..self.listed]
    }

    /// The part of the region for value `index` that a run can touch.
    pub fn reach(&self, index: usize, region: &Region) -> Range<usize> {
        let Range { start, end } = region.bytes;
        let extent = self.entries[index].extent.filter(|_| !self.trusts_caller);
        start..extent.map_or(end, |it| end.min(start.saturating_add(it as usize)))
    }

    /// The name of what takes a step's value.
    pub fn name(&self, index: usize) -> &str {
        self.entries[index].name()
    }

    /// Appends a value for each entry, and for each word of the scratchpad. After a failure, some may
    /// have been appended.
    pub fn bind(&self, arguments: &[Argument<'_>], values: &mut Vec<Value>) -> Result<()> {
        self.check_names(arguments)?;
        let mut positional = arguments.iter().filter(|it| it.name.is_none()).peekable();
        for (entry, default) in self.entries.iter().zip(&self.defaults) {
            let named = arguments.iter().find(|it| it.name == Some(&entry.name));
            // A number skips the buffers that may be left out, and a buffer such numbers.
            let suits = |it: &&Argument<'_>| {
                default.is_none()
                    || entry.is_scalar() != matches!(it.value, ArgumentValue::Buffer { .. })
            };
            let argument = named.or_else(|| positional.next_if(suits));
            values.push(match (argument, default) {
                (Some(argument), _) => self.value(entry, &argument.value)?,
                (None, Some(default)) => default.clone(),
                _ => return Err(self.error(format!("argument `{}` is missing", entry.name))),
            });
        }
        match positional.count() {
            0 => (self.scratchpad.iter()).try_for_each(|it| it.append(&self.entries, values)),
            extra => {
                let extra = counted(extra, "argument");
                Err(self.error(format!("the run has {extra} too many")))
            }
        }
    }

    fn check_names(&self, arguments: &[Argument<'_>]) -> Result<()> {
        let names = || self.entries.iter().map(Parameter::name);
        for (index, argument) in arguments.iter().enumerate() {
            let Some(name) = argument.name else { continue };
            if !names().any(|it| it == name) {
                let error = self.error(format!("the program has no argument `{name}`"));
                return Err(match suggestion(name, names()) {
                    Some(help) => error.help(help),
                    None => error,
                });
            }
            if arguments[..index].iter().any(|it| it.name == Some(name)) {
                return Err(self.error(format!("argument `{name}` is given twice")));
            }
        }
        Ok(())
    }

    fn value(&self, entry: &Parameter, given: &ArgumentValue<'_>) -> Result<Value> {
        let fault = |what: String| self.error(format!("argument `{}` {what}", entry.name));
        let &ArgumentValue::Buffer {
            storage,
            ref bytes,
            element,
            writable,
        } = given
        else {
            return match entry.is_scalar() {
                true => match (
                    scalar_bits(entry.element, given).map_err(fault)?,
                    entry.value,
                ) {
                    (bits, Some(built)) if bits != built => {
                        let built = Number::from_bits(entry.element, built);
                        Err(
                            fault(format!("must be {built}, which the design was built for"))
                                .help("leave it out, or build the design for this value too"),
                        )
                    }
                    (bits, _) => Ok(Value::Scalar(bits)),
                },
                false => Err(fault("must be a buffer, not a number".into())),
            };
        };
        let (has, needs) = (bytes.len() as u64, entry.extent.unwrap_or(0));
        let (declared, start) = (entry.element, bytes.start);
        if entry.is_scalar() {
            Err(fault("must be a number, not a buffer".into()))
        } else if storage.session != self.session {
            Err(fault("is a buffer of another session".into())
                .help("allocate it from the session that loaded the program"))
        } else if entry.direction.is_written() && !writable {
            Err(
                fault("is written by the run, but was passed as an input".into())
                    .help("pass it as `&mut`, or check the order of the arguments"),
            )
        } else if is_mistyped(element, declared) {
            let what = format!("is a buffer of {element}, but the design declares {declared}");
            Err(fault(what).help("convert the values, or pass their bits in a buffer of integers"))
        } else if has < needs {
            let what = format!("has {has} bytes, but the run reaches {needs}");
            Err(fault(what))
        } else if start % WORD_BYTES != 0 {
            Err(fault(format!("starts at byte {start} of its buffer"))
                .help("DMAs move whole words, so a slice must start on a multiple of 4 bytes"))
        } else {
            let direction = match self.trusts_caller {
                true => Direction::of(!writable || entry.direction.is_read(), writable),
                false => entry.direction,
            };
            Ok(Value::Buffer(Region {
                storage: storage.clone(),
                bytes: bytes.clone(),
                direction,
            }))
        }
    }

    fn error(&self, message: String) -> Error {
        let describe = |it: &Parameter| match it.kind {
            ParameterKind::Scalar => format!("{}: {}", it.name, it.element),
            ParameterKind::Trace => format!("{}: optional trace", it.name),
            ParameterKind::Buffer => {
                let (name, count) = (&it.name, it.elements());
                format!("{name}: {} [{}; {count}]", it.direction, it.element)
            }
        };
        let all: Vec<_> = self.parameters().iter().map(describe).collect();
        Error::new(ErrorKind::Argument, message)
            .note(format!("the program takes ({})", all.join(", ")))
    }
}

/// Takes the buffers' directions and extents from the control code, which is what will run.
fn apply_footprint(
    entries: &mut Vec<Parameter>,
    footprint: &Footprint,
    has_design: bool,
) -> Result<()> {
    for (index, used) in footprint.buffers.iter().enumerate().skip(entries.len()) {
        // What a design's code writes beyond its arguments is the trace.
        let mut extra = undeclared_buffer(index);
        if has_design && !used.direction().is_read() {
            extra.kind = ParameterKind::Trace;
        }
        entries.push(extra);
    }
    for (index, entry) in entries.iter_mut().enumerate() {
        let used = footprint.buffers.get(index).cloned().unwrap_or_default();
        let (mut direction, mut extent) = (used.direction(), used.extent);
        if entry.is_scalar() {
            if direction == Direction::Unused {
                continue;
            }
            let name = &entry.name;
            let message = format!("the control code takes the scalar `{name}` for a buffer");
            return Err(mismatch(message));
        }
        if footprint.unbounded.is_some() {
            let either = |test: fn(Direction) -> bool| test(direction) || test(entry.direction);
            direction = Direction::of(either(Direction::is_read), either(Direction::is_written));
            extent = extent.max(entry.extent.unwrap_or(0));
        }
        (entry.direction, entry.extent, entry.bytes) =
            (direction, Some(extent), entry.bytes.max(extent));
    }
    Ok(())
}

fn check_room(entries: &[Parameter], slots: &[Slot]) -> Result<()> {
    let is_touched = |entry: &Parameter| !entry.is_scalar() && entry.direction != Direction::Unused;
    let has_place = |index: usize| slots.get(index).is_some_and(|slot| slot.is_buffer);
    let mut entries = entries.iter().enumerate();
    let Some((_, entry)) = entries.find(|&(index, it)| is_touched(it) && !has_place(index)) else {
        return Ok(());
    };
    let name = &entry.name;
    let message = format!("the kernel has no place for the buffer `{name}`");
    Err(mismatch(message))
}

fn mismatch(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message).help("use the files of one build")
}

fn undeclared_buffer(index: usize) -> Parameter {
    Parameter {
        name: format!("bo{index}"),
        kind: ParameterKind::Buffer,
        declared_type: String::new(),
        element: ElementType::U8,
        shape: Vec::new(),
        direction: Direction::Unused,
        bytes: 0,
        extent: Some(0),
        value: None,
    }
}

fn undeclared((index, slot): (usize, &Slot)) -> Parameter {
    if slot.is_buffer {
        return undeclared_buffer(index);
    }
    let element = match slot.bytes.len() {
        1 => ElementType::U8,
        2 => ElementType::U16,
        4 => ElementType::U32,
        _ => ElementType::U64,
    };
    undeclared_scalar(format!("scalar{index}"), element)
}

fn undeclared_scalar(name: String, element: ElementType) -> Parameter {
    Parameter {
        name,
        kind: ParameterKind::Scalar,
        element,
        direction: Direction::In,
        ..undeclared_buffer(0)
    }
}

fn unbounded(why: &str) -> Error {
    let message = "cannot tell what memory this control code touches";
    Error::new(ErrorKind::Unsupported, message)
        .note(why)
        .note("an NPU can reach all the memory of this process")
        .help(
            "if you vouch for the code, load it with the unsafe `LoadOptions::trust_control_code`",
        )
}

/// Integers may hold any data, on either side. Floats of two kinds never match, and `f64` is refused
/// for most integers too, since it usually comes from an untyped literal.
fn is_mistyped(given: ElementType, declared: ElementType) -> bool {
    let is_likely_a_slip =
        given == ElementType::F64 && !matches!(declared, ElementType::U8 | ElementType::I64);
    given != declared && given.is_float() && (declared.is_float() || is_likely_a_slip)
}

fn scalar_bits(element: ElementType, given: &ArgumentValue<'_>) -> Result<u64, String> {
    let width = 8 * element.size() as u32;
    match *given {
        ArgumentValue::Float(value) if let Some(bits) = nearest_float(element, value) => Ok(bits),
        // MLIR's integers have no sign, so either reading may fit.
        ArgumentValue::Integer(value) if !element.is_float() => {
            let fits = (-(1 << (width - 1))..1 << width).contains(&value);
            let bits = value as u64 & u64::MAX >> (64 - width);
            fits.then_some(bits)
                .ok_or_else(|| format!("is {value}, which does not fit {element}"))
        }
        _ if element.is_float() => Err(format!("must be a float ({element}), not an integer")),
        _ => Err(format!("must be an integer ({element}), not a float")),
    }
}
