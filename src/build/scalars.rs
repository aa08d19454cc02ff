//! The values that a design is built for, matched with its scalar arguments.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Design;
use crate::arch::Parameter;
use crate::design;
use crate::diagnostic::{Error, ErrorKind, Result, Source};
use crate::format::Number;

/// Each value with the index of its parameter.
pub(super) type Values = Vec<(usize, Number)>;

/// The design's text with its [values](Design::arg) in it, and those values.
pub(super) fn apply(design: &Design, source: Arc<Source>) -> Result<(Arc<Source>, Values)> {
    if design.values.is_empty() {
        return Ok((source, Vec::new()));
    }
    let mut parameters = design::read(Arc::clone(&source), &design.selection)?.parameters;
    design.apply_names(&mut parameters)?;
    let parameters = parameters.unwrap_or_default();
    let resolve = |(key, text): &(String, String)| resolve(design, &parameters, key, text);
    // A later value for the same parameter wins.
    let values: BTreeMap<_, _> = design.values.iter().map(resolve).collect::<Result<_>>()?;
    let values = Vec::from_iter(values);
    let source = design::with_constants(&source, &design.selection, &values)?;
    Ok((Arc::new(source), values))
}

fn resolve(
    design: &Design,
    parameters: &[Parameter],
    key: &str,
    text: &str,
) -> Result<(usize, Number)> {
    let found = parameter_index(parameters, key).filter(|&it| parameters[it].is_scalar());
    let Some(index) = found else {
        let scalars = parameters.iter().filter(|it| it.is_scalar());
        let (title, names) = (&design.name, Vec::from_iter(scalars.map(Parameter::name)));
        let message = format!("`{title}` has no scalar argument `{key}`");
        return Err(
            Error::new(ErrorKind::Usage, message).help(match names.is_empty() {
                true => "its sequence takes no scalar, so give it no value".to_owned(),
                false => format!("its scalars are {}", names.join(", ")),
            }),
        );
    };
    Ok((index, scalar_value(&parameters[index], text)?))
}

/// The parameter that the `ARG` of `ARG=VALUE` stands for: a position, or else a name.
pub(crate) fn parameter_index(parameters: &[Parameter], key: &str) -> Option<usize> {
    let key = key.trim_start_matches('%');
    let by_position = key.parse().ok().filter(|&index| index < parameters.len());
    by_position.or_else(|| parameters.iter().position(|it| it.name == key))
}

/// Reads the `VALUE` of `ARG=VALUE`.
pub(crate) fn scalar_value(parameter: &Parameter, text: &str) -> Result<Number> {
    let Parameter {
        name,
        declared_type,
        element,
        ..
    } = parameter;
    let value = match (&**declared_type, text) {
        ("i1", "0" | "false") => Number::from_integer(*element, 0),
        ("i1", "1" | "true") => Number::from_integer(*element, 1),
        ("i1", _) => None,
        _ => Number::parse(*element, text),
    };
    let message = || format!("`{text}` is not a value of `{name}`, which is {declared_type}");
    value.ok_or_else(|| Error::new(ErrorKind::Usage, message()))
}
