//! Pieces of syntax that several operations share.

use std::sync::Arc;

use crate::arch::{Dimension, Packet, TileKind};
use crate::design::Type;
use crate::design::spelling::unsupported;
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::mlir::{Attributes, Bracket, Cursor, Kind, Node, Operation, Scalar, Shaped, dense};

pub(in crate::design) const BOOLEAN: Scalar = Scalar::Int {
    bits: 1,
    unsigned: false,
};

/// The value and type of an `arith.constant` that is one number.
pub(in crate::design) fn scalar_constant(operation: &Operation<'_>) -> Result<(u64, Scalar)> {
    let mut value = operation.operands.clone();
    value.skip_attributes();
    let mut rest = value.clone();
    let is_dense = rest.next().is_some_and(|it| it.text() == "dense");
    let scalar = match rest.trailing_types().as_deref() {
        Ok([]) => BOOLEAN,
        Ok(&[Type::Scalar(scalar)]) if !is_dense => scalar,
        _ => return Err(unsupported(operation, "a constant of this type")),
    };
    Ok((value.constant(scalar)?, scalar))
}

/// The layout of a buffer or a vector, which must have a fixed size and fit some tile.
pub(in crate::design) fn storable(operation: &Operation<'_>, ty: Type) -> Result<Shaped> {
    let (Type::MemRef(shaped) | Type::Vector(shaped)) = &ty else {
        return Err(unsupported(operation, format_args!("the type `{ty}`")));
    };
    let bytes = shaped
        .bytes()
        .ok_or_else(|| operation.error(format!("`{ty}` has no fixed size")))?;
    // The checks refuse what is too large for its own tile; this only bounds what is allocated here.
    let largest = TileKind::Memory.limits().memory_bytes;
    if bytes > largest {
        let place = operation.operands.tree().source().place(operation.span);
        let fault = Diagnostic::error(format!(
            "`{ty}` takes {bytes} bytes, more than any tile has"
        ))
        .label(place, "")
        .help(format!(
            "move the data in smaller pieces: a memory tile holds {largest} bytes"
        ));
        return Err(Error::fault(Code::MemoryOverflow, fault));
    }
    Ok(shaped.clone())
}

/// Reads `dense<...>`, and any type after it.
pub(in crate::design) fn contents(cursor: &mut Cursor<'_>, shaped: &Shaped) -> Result<Arc<[u8]>> {
    if !shaped.element.bits().is_multiple_of(8) {
        return Err(cursor.error("initial values of less than a byte are not supported"));
    }
    let bytes = dense(
        cursor,
        shaped.element,
        shaped.elements().unwrap_or_default() as usize,
    )?;
    if cursor.eat(":") {
        cursor.ty()?;
    }
    Ok(bytes.into())
}

/// Reads `: memref<...>` and any `= dense<...>`, wherever they start among the operands.
pub(in crate::design) fn typed_contents(
    operation: &Operation<'_>,
) -> Result<(Shaped, Option<Arc<[u8]>>)> {
    let mut rest = operation.operands.clone();
    rest.find(|node| node.text() == ":");
    let shaped = storable(operation, rest.ty()?)?;
    let initial = match rest.eat("=") && !rest.eat("uninitialized") {
        true => Some(rest),
        false => operation.attributes().get("initial_value"),
    };
    let initial = initial
        .map(|mut it| contents(&mut it, &shaped))
        .transpose()?;
    Ok((shaped, initial))
}

/// Reads `[<a = 1, b = 2>, ...]`, which may be wrapped in `#aie<name[...]>`. The oldest releases
/// give the fields in order, without names.
fn pairs(cursor: &mut Cursor<'_>, names: [&str; 2]) -> Result<Vec<[u64; 2]>> {
    let list = if cursor.accept(Kind::Alias).is_some() {
        let mut wrapped = cursor.group(Bracket::Angle)?;
        wrapped.accept(Kind::Word);
        wrapped.group(Bracket::Square)?
    } else {
        cursor.group(Bracket::Square)?
    };
    list.list(|item| {
        let bare = item
            .clone()
            .group(Bracket::Angle)
            .and_then(|it| it.list(Cursor::number));
        let fields = Attributes::fields(item)?;
        match bare.as_deref() {
            Ok(&[first, second]) => Ok([first, second]),
            _ => Ok([
                fields.required(names[0])?.number()?,
                fields.required(names[1])?.number()?,
            ]),
        }
    })
}

/// Reads `[<size = 4, stride = 1>, ...]`.
pub(in crate::design) fn dimensions(cursor: &mut Cursor<'_>) -> Result<Vec<Dimension>> {
    let pairs = pairs(cursor, ["size", "stride"])?;
    Ok(pairs
        .into_iter()
        .map(|[size, stride]| Dimension::new(size, stride))
        .collect())
}

/// Reads `[<const_pad_before = 2, const_pad_after = 1>, ...]`.
pub(in crate::design) fn padding(cursor: &mut Cursor<'_>) -> Result<Vec<[u64; 2]>> {
    pairs(cursor, ["const_pad_before", "const_pad_after"])
}

/// Reads `<pkt_type = 0, pkt_id = 3>`.
pub(in crate::design) fn packet(cursor: &mut Cursor<'_>) -> Result<Packet> {
    if cursor.eat("packet") {
        cursor.expect("=")?;
    }
    let fields = Attributes::fields(cursor)?;
    Ok(Packet {
        id: fields.required("pkt_id")?.number()?,
        kind: fields.number("pkt_type")?.unwrap_or(0),
    })
}

/// The header of a packet-switched route or FIFO.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PacketHeader {
    /// `None` if aiecc is to choose it.
    pub id: Option<u8>,
    pub kind: u8,
}

/// Reads `packet, packet_id = 3` or `packet = <pkt_id = 3>`, where the id may be left out.
pub(super) fn packet_header(attributes: &Attributes<'_>) -> Result<Option<PacketHeader>> {
    attributes.read("packet", |value| {
        if value.is_empty() {
            let id = attributes.number("packet_id")?;
            return Ok(PacketHeader { id, kind: 0 });
        }
        let fields = Attributes::fields(value)?;
        Ok(PacketHeader {
            id: fields.number("pkt_id")?,
            kind: fields.number("pkt_type")?.unwrap_or(0),
        })
    })
}

/// Reads `[1, 2 : i32]` or `array<i32: 1, 2>`.
pub(in crate::design) fn integers<T: TryFrom<i64>>(cursor: &mut Cursor<'_>) -> Result<Vec<T>> {
    let list = if cursor.eat("array") {
        let mut inside = cursor.group(Bracket::Angle)?;
        inside.find(|node| node.text() == ":");
        inside
    } else {
        cursor.group(Bracket::Square)?
    };
    list.list(|item| item.until_comma().number())
}

/// The named parameters of a function or a sequence.
pub(in crate::design) fn parameters<'t>(function: &Operation<'t>) -> Result<Vec<(Node<'t>, Type)>> {
    let named = |cursor: &mut Cursor<'t>| match cursor.parameter()? {
        (Some(name), ty) => Ok((name, ty)),
        (None, _) => Err(function.error("each parameter needs a name")),
    };
    let list = function
        .operands
        .clone()
        .find(|it| it.kind() == Kind::Group(Bracket::Round));
    list.map_or(Ok(Vec::new()), |list| list.inside().list(named))
}

/// The value of an attribute, or else of `name = value` among the operands.
pub(in crate::design) fn field<'t>(operation: &Operation<'t>, name: &str) -> Option<Cursor<'t>> {
    let mut operands = operation.operands.clone();
    let mut value = (operation.attributes().get(name))
        .or_else(|| operands.position(|it| it.text() == name).map(|_| operands))?;
    value.eat("=");
    Some(value)
}
