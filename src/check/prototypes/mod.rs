//! Compares a kernel's definition with the design's declaration. No linker does.

mod dwarf;

use std::fmt;
use std::path::PathBuf;

pub(crate) use dwarf::definitions;

use super::undecided;
use crate::design::{Function, Type};
use crate::diagnostic::{Code, Diagnostic, Place, Severity, Source, counted};
use crate::mlir::Scalar;

/// How a value is passed on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Nothing,
    Pointer,
    Integer {
        bits: u32,
    },
    Float {
        bits: u32,
    },
    /// Such as a vector, which is not compared.
    Other,
}

/// A function as a compiler has seen it.
#[derive(Debug)]
pub(crate) struct Definition {
    name: String,
    result: Spelled,
    parameters: Vec<Spelled>,
    /// Its file and line.
    origin: Option<(PathBuf, usize)>,
}

#[derive(Debug)]
struct Spelled {
    text: String,
    class: Class,
    /// Of what a pointer points to.
    pointee: Class,
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|it| &*it.text).collect();
        write!(
            f,
            "{} {}({})",
            self.result.text,
            self.name,
            parameters.join(", ")
        )
    }
}

pub(crate) fn finding(
    source: &Source,
    declared: &Function,
    defined: &Definition,
) -> Option<Diagnostic> {
    let (severity, code, difference) = difference(declared, defined)?;
    let types: Vec<_> = declared.parameters.iter().map(Type::to_string).collect();
    let message = format!(
        "`{}` is not defined as the design declares it: {difference}",
        declared.symbol
    );
    let mut finding = Diagnostic::new(severity, message)
        .coded(code)
        .label(source.place(declared.span), "declared here");
    if let Some((file, line)) = &defined.origin {
        finding = finding.label(Place::in_file(file, *line, 0), "defined here");
    }
    let finding = finding
        .note(format!(
            "the design calls   {}({})",
            declared.symbol,
            types.join(", ")
        ))
        .note(format!("the kernel defines {defined}"));
    Some(finding.help("change one of them; the linker compares only their names"))
}

/// For a function whose object gives no [`definitions`].
pub(crate) fn unreadable(declared: &Function) -> Diagnostic {
    let message = format!("the signature of `{}` was not checked", declared.symbol);
    undecided(Diagnostic::new_note(message))
        .note("the host's compiler wrote no debugging information for it that can be read")
        .help("remove any flag such as `-g0` or `-gz` from CXX, or name another compiler there")
}

/// The gravest one.
fn difference(declared: &Function, defined: &Definition) -> Option<(Severity, Code, String)> {
    let (passed, taken) = (declared.parameters.len(), defined.parameters.len());
    let arguments = (declared.parameters.iter().zip(&defined.parameters).zip(1..))
        .map(|((ty, spelled), number)| (format!("argument {number}"), ty, spelled));
    let result = (declared.result.iter()).map(|ty| ("the result".to_owned(), ty, &defined.result));
    let differences = arguments.chain(result).filter_map(|(what, ty, spelled)| {
        let code = misfit(class_of(ty), spelled.class).or_else(|| other_element(ty, spelled))?;
        Some((code, format!("{what} is `{}`, not `{ty}`", spelled.text)))
    });
    let (severity, difference) = match differences.min_by_key(|it| it.0 != Code::SignatureMismatch)
    {
        garbled @ Some((Code::SignatureMismatch, _)) => (Severity::Error, garbled),
        // Further arguments at the end are only ignored.
        other if passed >= taken => (Severity::Warning, other),
        other => (Severity::Error, other),
    };
    let count = format!(
        "it takes {}, and is given {passed}",
        counted(taken, "argument")
    );
    let (code, text) = (passed != taken)
        .then_some((Code::SignatureMismatch, count))
        .or(difference)?;
    Some((severity, code, text))
}

fn misfit(declared: Class, defined: Class) -> Option<Code> {
    match (declared, defined) {
        (Class::Other, _) | (_, Class::Other) => None,
        _ if declared == defined => None,
        // Both fill one register.
        (Class::Integer { bits: ..=32 }, Class::Integer { bits: ..=32 }) => {
            Some(Code::SignatureWidth)
        }
        _ => Some(Code::SignatureMismatch),
    }
}

/// Designs declare integers for any data, and kernels move floats as bytes or as bf16's bits.
fn other_element(declared: &Type, defined: &Spelled) -> Option<Code> {
    let Type::MemRef(shaped) = declared else {
        return None;
    };
    let differs = match (class_of(&Type::Scalar(shaped.element)), defined.pointee) {
        (Class::Float { bits }, Class::Float { bits: other }) => bits != other,
        (Class::Float { .. }, Class::Integer { bits }) => bits > 16,
        _ => false,
    };
    differs.then_some(Code::SignatureElement)
}

fn class_of(ty: &Type) -> Class {
    match *ty {
        Type::MemRef(_) => Class::Pointer,
        Type::Scalar(Scalar::Block(_)) | Type::Vector(_) | Type::Other(_) => Class::Other,
        Type::Scalar(scalar) if scalar.is_float() => Class::Float {
            bits: scalar.bits(),
        },
        Type::Scalar(scalar) => Class::Integer {
            bits: scalar.bits().max(8),
        },
    }
}
