//! What a program asks of its arguments, and the check that they comply.

use super::Argument;
use super::argument::Given;
use super::backend::Slot;
use super::batch::{Region, Value};
use crate::arch::{Direction, ElementType, Footprint, Parameter, ParameterKind, WORD_BYTES};
use crate::diagnostic::{Error, ErrorKind, Result, counted, nearest};
use crate::format::rounding::{nearest_bf16, nearest_f16};

#[derive(Debug)]
pub(super) struct Contract {
    pub session: u64,
    /// The parameters, then whatever else the kernel has room for, if no design says otherwise.
    terms: Vec<Parameter>,
    parameters: usize,
    /// Whether the caller vouches for the transfers, so that `&mut` alone tells what is written.
    vouched: bool,
    /// For each term, the buffer to use if the caller passes none.
    fallbacks: Vec<Option<Value>>,
}

/// What is known of a program's use of its arguments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence<'a> {
    pub declared: Option<&'a [Parameter]>,
    /// Of the control code that will run, unless the simulator runs the design's sequence.
    pub footprint: Option<&'a Footprint>,
    pub slots: Option<&'a [Slot]>,
    /// Whether the control code is the design's own.
    pub original: bool,
    pub trusted: bool,
}

impl Contract {
    /// `scratch` makes a buffer of so many bytes.
    pub fn draw_up(
        session: u64,
        evidence: Evidence<'_>,
        scratch: impl Fn(usize) -> Result<Region>,
    ) -> Result<Self> {
        let mut terms = evidence.declared.unwrap_or_default().to_vec();
        let mut vouched = false;
        if let Some(footprint) = evidence.footprint {
            let is_bounded = |it: &Parameter| it.is_scalar() || it.extent.is_some();
            let bounded_by_design = evidence.original
                && evidence
                    .declared
                    .is_some_and(|all| all.iter().all(is_bounded));
            match &footprint.unbounded {
                Some(_) if bounded_by_design => {}
                Some(_) if evidence.trusted => vouched = true,
                Some(why) => return Err(unbounded(why)),
                None => {}
            }
            adopt(&mut terms, footprint, evidence.declared.is_some())?;
        }
        let parameters = terms.len();
        if let Some(slots) = evidence.slots {
            check_room(&terms, slots)?;
            if evidence.declared.is_none() {
                terms.extend(slots.iter().enumerate().skip(parameters).map(undeclared));
            }
        }
        let fallback = |(index, term): (usize, &Parameter)| match term.kind {
            ParameterKind::Trace => scratch(term.bytes as usize).map(|it| Some(Value::Buffer(it))),
            _ if index >= parameters => Ok(Some(Value::Scalar(0))),
            _ => Ok(None),
        };
        let fallbacks = terms
            .iter()
            .enumerate()
            .map(fallback)
            .collect::<Result<_>>()?;
        Ok(Self {
            session,
            terms,
            parameters,
            vouched,
            fallbacks,
        })
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.terms[..self.parameters]
    }

    /// Appends a value for each term. After a failure, some may have been appended.
    pub fn bind(&self, arguments: &[Argument<'_>], values: &mut Vec<Value>) -> Result<()> {
        self.check_names(arguments)?;
        let mut positional = arguments.iter().filter(|it| it.name.is_none()).peekable();
        for (term, fallback) in self.terms.iter().zip(&self.fallbacks) {
            let named = arguments.iter().find(|it| it.name == Some(&term.name));
            // A number passes over the buffers that may be left out.
            let suits = |it: &&Argument<'_>| {
                fallback.is_none() || term.is_scalar() != matches!(it.given, Given::Buffer { .. })
            };
            values.push(
                match (named.or_else(|| positional.next_if(suits)), fallback) {
                    (Some(argument), _) => self.value(term, &argument.given)?,
                    (None, Some(fallback)) => fallback.clone(),
                    (None, None) => {
                        return Err(self.refuse(format!("argument `{}` is missing", term.name)));
                    }
                },
            );
        }
        match positional.count() {
            0 => Ok(()),
            extra => Err(self.refuse(format!(
                "the run has {} too many",
                counted(extra, "argument")
            ))),
        }
    }

    fn check_names(&self, arguments: &[Argument<'_>]) -> Result<()> {
        let names = || self.terms.iter().map(Parameter::name);
        for (index, argument) in arguments.iter().enumerate() {
            let Some(name) = argument.name else { continue };
            if !names().any(|it| it == name) {
                let error = self.refuse(format!("the program has no argument `{name}`"));
                return Err(match nearest(name, names()) {
                    Some(near) => error.help(format!("did you mean `{near}`?")),
                    None => error,
                });
            }
            if arguments[..index].iter().any(|it| it.name == Some(name)) {
                return Err(self.refuse(format!("argument `{name}` is given twice")));
            }
        }
        Ok(())
    }

    fn value(&self, term: &Parameter, given: &Given<'_>) -> Result<Value> {
        let fault = |what: String| self.refuse(format!("argument `{}` {what}", term.name));
        let &Given::Buffer {
            storage,
            ref bytes,
            element,
            writable,
        } = given
        else {
            return match term.is_scalar() {
                true => scalar_bits(term.element, given)
                    .map(Value::Scalar)
                    .map_err(fault),
                false => Err(fault("must be a buffer, not a number".into())),
            };
        };
        let (has, needs) = (bytes.len() as u64, term.extent.unwrap_or(0));
        if term.is_scalar() {
            Err(fault("must be a number, not a buffer".into()))
        } else if storage.session != self.session {
            Err(fault("is a buffer of another session".into())
                .help("allocate it from the session that loaded the program"))
        } else if term.direction.is_written() && !writable {
            Err(
                fault("is written by the run, but was passed as an input".into())
                    .help("pass it as `&mut`, or check the order of the arguments"),
            )
        } else if is_mistyped(element, term.element) {
            Err(fault(format!(
                "is a buffer of {element}, but the design declares {}",
                term.element
            ))
            .help("convert the values, or pass their bits in a buffer of integers"))
        } else if has < needs {
            Err(fault(format!(
                "has {has} bytes, but the run reaches {needs}"
            )))
        } else if bytes.start % WORD_BYTES != 0 {
            Err(
                fault(format!("starts at byte {} of its buffer", bytes.start))
                    .help("DMAs move whole words, so a slice must start on a multiple of 4 bytes"),
            )
        } else {
            let direction = match self.vouched {
                true => Direction::of(!writable || term.direction.is_read(), writable),
                false => term.direction,
            };
            Ok(Value::Buffer(Region {
                storage: storage.clone(),
                bytes: bytes.clone(),
                direction,
            }))
        }
    }

    fn refuse(&self, message: String) -> Error {
        let describe = |it: &Parameter| match it.kind {
            ParameterKind::Scalar => format!("{}: {}", it.name, it.element),
            ParameterKind::Trace => format!("{}: optional trace", it.name),
            ParameterKind::Buffer => {
                format!(
                    "{}: {} [{}; {}]",
                    it.name,
                    it.direction,
                    it.element,
                    it.elements()
                )
            }
        };
        let all: Vec<_> = self.parameters().iter().map(describe).collect();
        Error::new(ErrorKind::Argument, message)
            .note(format!("the program takes ({})", all.join(", ")))
    }
}

/// Takes the buffers' directions and extents from the control code, which is what will run.
fn adopt(terms: &mut Vec<Parameter>, footprint: &Footprint, has_design: bool) -> Result<()> {
    for (index, used) in footprint.buffers.iter().enumerate().skip(terms.len()) {
        // What a design's code writes beyond its arguments is the trace.
        let optional = has_design && !used.direction().is_read();
        let kind = if optional {
            ParameterKind::Trace
        } else {
            ParameterKind::Buffer
        };
        terms.push(Parameter {
            kind,
            ..undeclared_buffer(index)
        });
    }
    for (index, term) in terms.iter_mut().enumerate() {
        let used = footprint.buffers.get(index).cloned().unwrap_or_default();
        let (mut direction, mut extent) = (used.direction(), used.extent);
        if term.is_scalar() {
            if direction == Direction::Unused {
                continue;
            }
            return Err(mismatch(format!(
                "the control code takes the scalar `{}` for a buffer",
                term.name
            )));
        }
        if footprint.unbounded.is_some() {
            let either = |test: fn(Direction) -> bool| test(direction) || test(term.direction);
            direction = Direction::of(either(Direction::is_read), either(Direction::is_written));
            extent = extent.max(term.extent.unwrap_or(0));
        }
        (term.direction, term.extent, term.bytes) =
            (direction, Some(extent), term.bytes.max(extent));
    }
    Ok(())
}

fn check_room(terms: &[Parameter], slots: &[Slot]) -> Result<()> {
    let is_touched = |term: &Parameter| !term.is_scalar() && term.direction != Direction::Unused;
    let has_place = |index: usize| slots.get(index).is_some_and(|slot| slot.is_buffer);
    match terms
        .iter()
        .enumerate()
        .find(|&(index, term)| is_touched(term) && !has_place(index))
    {
        Some((_, term)) => Err(mismatch(format!(
            "the xclbin's kernel has no place for the buffer `{}`",
            term.name
        ))),
        None => Ok(()),
    }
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
    }
}

fn undeclared((index, slot): (usize, &Slot)) -> Parameter {
    if slot.is_buffer {
        return undeclared_buffer(index);
    }
    Parameter {
        name: format!("scalar{index}"),
        kind: ParameterKind::Scalar,
        element: match slot.bytes.len() {
            1 => ElementType::U8,
            2 => ElementType::U16,
            4 => ElementType::U32,
            _ => ElementType::U64,
        },
        direction: Direction::In,
        ..undeclared_buffer(index)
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

/// Designs declare integers for any data, and hosts keep any data in integers. But one kind of float
/// never stands for another, and `f64` is what an untyped literal becomes.
fn is_mistyped(given: ElementType, declared: ElementType) -> bool {
    let is_hardly_meant =
        given == ElementType::F64 && !matches!(declared, ElementType::U8 | ElementType::I64);
    given != declared && given.is_float() && (declared.is_float() || is_hardly_meant)
}

fn scalar_bits(element: ElementType, given: &Given<'_>) -> Result<u64, String> {
    let width = 8 * element.size() as u32;
    match (given, element) {
        (&Given::Float(value), ElementType::Bf16) => Ok(nearest_bf16(value).into()),
        (&Given::Float(value), ElementType::F16) => Ok(nearest_f16(value).into()),
        (&Given::Float(value), ElementType::F32) => Ok((value as f32).to_bits().into()),
        (&Given::Float(value), ElementType::F64) => Ok(value.to_bits()),
        // MLIR's integers have no sign, so either reading may fit.
        (&Given::Integer(value), _) if !element.is_float() => {
            let fits = (-(1 << (width - 1))..1 << width).contains(&value);
            let bits = value as u64 & u64::MAX >> (64 - width);
            fits.then_some(bits)
                .ok_or_else(|| format!("is {value}, which does not fit {element}"))
        }
        _ if element.is_float() => Err(format!("must be a float ({element}), not an integer")),
        _ => Err(format!("must be an integer ({element}), not a float")),
    }
}
