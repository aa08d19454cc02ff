//! What a design expects of its host: each argument's name, type, direction and true extent.

use std::ops::Range;

use super::outline::sequence_symbol;
use super::reader::syntax;
use super::spelling::name_of;
use super::{Model, Sequence, Type};
use crate::arch::{BufferUse, Direction, ElementType, MAX_HOST_BUFFERS, Parameter, ParameterKind};
use crate::mlir::{Operation, Scalar};

/// The model may be incomplete; without its sequence, only what is declared is known. It is told
/// which of them its trace goes to.
pub(super) fn of(sequences: &[Operation<'_>], model: &mut Model) -> Option<Vec<Parameter>> {
    let last = sequences.last()?;
    let mut parameters = Vec::new();
    // The last sequence's arguments keep their names, so they are added first.
    for sequence in sequences.iter().rev() {
        let owner = sequence_symbol(sequence);
        for (name, ty) in syntax::parameters(sequence).ok()?.into_iter().rev() {
            let name = unique(&name.text()[1..], &owner, &parameters);
            parameters.push(parameter(&name, &ty)?);
        }
    }
    parameters.reverse();
    match model
        .actions(None)
        .map(|it| (model.footprint(&it), it.has_unknown_offsets))
    {
        Ok((footprint, _)) if footprint.unbounded.is_some() => {}
        Ok((footprint, has_unknown_offsets)) => {
            apply_uses(&mut parameters, footprint.buffers);
            let open = parameters
                .iter_mut()
                .filter(|it| has_unknown_offsets && it.kind == ParameterKind::Buffer);
            open.for_each(|it| it.extent = None);
        }
        Err(_) => apply_directions(&mut parameters, model.sequence.as_ref()),
    }
    last.walk(&mut |operation| {
        if name_of(operation) == "aie.trace.host_config" {
            model.trace.buffer = add_trace_buffer(&mut parameters, operation);
        }
    });
    for it in model.scratchpad.used() {
        let name = unique(&it.name, "scratchpad", &parameters);
        parameters.push(parameter(&name, &Type::Scalar(it.ty))?);
    }
    Some(parameters)
}

/// A name that is taken gets its owner's before it.
fn unique(name: &str, owner: &str, taken: &[Parameter]) -> String {
    match taken.iter().any(|it| it.name == name) {
        true => unique(&format!("{owner}_{name}"), owner, taken),
        false => name.into(),
    }
}

fn parameter(name: &str, ty: &Type) -> Option<Parameter> {
    let (kind, direction, element, shape, bytes) = match ty {
        &Type::Scalar(scalar) => {
            let element = element_type(scalar).unwrap_or(ElementType::U8);
            (
                ParameterKind::Scalar,
                Direction::In,
                element,
                Vec::new(),
                element.size() as u64,
            )
        }
        Type::MemRef(shaped) => {
            let bytes = shaped.bytes().unwrap_or(0);
            let sizes = shaped.shape.iter().copied().collect::<Option<Vec<_>>>();
            let (element, shape) = match (element_type(shaped.element), sizes) {
                (Some(element), sizes) => (element, sizes.unwrap_or_else(|| vec![0])),
                (None, _) => (ElementType::U8, vec![bytes]),
            };
            (
                ParameterKind::Buffer,
                Direction::InOut,
                element,
                shape,
                bytes,
            )
        }
        _ => return None,
    };
    Some(Parameter {
        name: name.into(),
        kind,
        declared_type: ty.to_string(),
        element,
        shape,
        direction,
        bytes,
        extent: None,
        value: None,
    })
}

pub(crate) fn element_type(scalar: Scalar) -> Option<ElementType> {
    use ElementType::*;
    Some(match scalar {
        Scalar::Int {
            bits: bits @ (8 | 16 | 32 | 64),
            unsigned,
        } => {
            let [signed, not_signed] =
                [[I8, U8], [I16, U16], [I32, U32], [I64, U64]][bits.ilog2() as usize - 3];
            if unsigned { not_signed } else { signed }
        }
        Scalar::Index => I64,
        Scalar::Bf16 => Bf16,
        Scalar::F16 => F16,
        Scalar::F32 => F32,
        Scalar::F64 => F64,
        Scalar::Int { .. } | Scalar::Block(_) => return None,
    })
}

fn trace_buffer(name: String, bytes: u64) -> Parameter {
    Parameter {
        name,
        kind: ParameterKind::Trace,
        declared_type: format!("memref<{bytes}xui8>"),
        element: ElementType::U8,
        shape: vec![bytes],
        direction: Direction::of(false, bytes > 0),
        bytes,
        extent: Some(bytes),
        value: None,
    }
}

fn apply_uses(parameters: &mut Vec<Parameter>, mut uses: Vec<BufferUse>) {
    uses.resize(uses.len().max(parameters.len()), BufferUse::default());
    for (index, used) in uses.iter().enumerate().skip(parameters.len()) {
        let is_last = index + 1 == uses.len();
        parameters.push(trace_buffer(
            if is_last {
                "trace".into()
            } else {
                format!("arg{index}")
            },
            used.extent,
        ));
    }
    for (parameter, used) in parameters
        .iter_mut()
        .zip(uses)
        .filter(|it| !it.0.is_scalar())
    {
        parameter.direction = used.direction();
        parameter.extent = Some(used.extent);
        parameter.bytes = parameter.bytes.max(used.extent);
    }
}

/// For a sequence that cannot be evaluated yet: what it could do, whatever its arguments.
fn apply_directions(parameters: &mut [Parameter], sequence: Option<&Sequence>) {
    let Some(footprint) = sequence.and_then(Sequence::possible_footprint) else {
        return;
    };
    for (index, parameter) in parameters.iter_mut().enumerate() {
        if !parameter.is_scalar() {
            let used = footprint.buffers.get(index);
            parameter.direction = used.map_or(Direction::Unused, BufferUse::direction);
        }
    }
}

/// aiecc writes the trace to a further argument, or else past the end of the last one.
/// Returns that argument, and the bytes within it.
fn add_trace_buffer(
    parameters: &mut Vec<Parameter>,
    config: &Operation<'_>,
) -> Option<(u32, Range<u64>)> {
    let field = |name| syntax::field(config, name)?.integer().ok();
    let bytes = u64::from(u32::try_from(field("buffer_size")?).ok()?);
    let count = parameters.len() as i64;
    let last_buffer = parameters.iter().rposition(|it| !it.is_scalar());
    let index = match (field("reuse_output_buffer"), field("arg_idx")) {
        (Some(1), _) | (_, Some(-1)) => last_buffer.map_or(count, |it| it as i64),
        (_, index) => index
            .filter(|index| (0..MAX_HOST_BUFFERS as i64).contains(index))
            .unwrap_or(count),
    };
    if let Some(shared) = parameters.get_mut(index as usize) {
        shared.bytes += bytes;
        shared.extent = shared.extent.map(|_| shared.bytes);
        shared.direction = Direction::of(shared.direction.is_read(), true);
    } else {
        parameters.extend((count..index).map(|unused| trace_buffer(format!("arg{unused}"), 0)));
        parameters.push(trace_buffer("trace".into(), bytes));
    }
    let end = parameters[index as usize].bytes;
    Some((index as u32, end - bytes..end))
}
