//! Types, as far as sizes and layouts go.

use std::fmt;

use super::{Bracket, Cursor, Kind, Node};
use crate::diagnostic::Result;

/// How many aliases may stand between a name and its type.
const MAX_ALIAS_CHAIN: usize = 16;

/// The type of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    /// Of 1 to 64 bits.
    Int {
        bits: u8,
        unsigned: bool,
    },
    Index,
    Bf16,
    F16,
    F32,
    F64,
    /// A block of block floating point, which takes this many bytes.
    Block(u8),
}

impl Scalar {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "index" => Self::Index,
            "bf16" => Self::Bf16,
            "f16" => Self::F16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ if name.contains("v8bfp16ebs8") => Self::Block(9),
            _ if name.contains("v16bfp16ebs16") => Self::Block(17),
            _ => {
                let (sign, bits) = name.split_once('i')?;
                let bits = bits.parse().ok().filter(|bits| (1..=64).contains(bits))?;
                let unsigned = sign == "u";
                (unsigned || matches!(sign, "" | "s")).then_some(Self::Int { bits, unsigned })?
            }
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int { bits, .. } => bits.into(),
            Self::Bf16 | Self::F16 => 16,
            Self::F32 => 32,
            Self::Index | Self::F64 => 64,
            Self::Block(bytes) => u32::from(bytes) * 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F16 | Self::F32 | Self::F64)
    }

    /// Sign-extends an integer from this type's width. The bits of a float pass unchanged.
    #[inline]
    pub fn wrap(self, value: u64) -> u64 {
        match self {
            Self::Int { bits, .. } => ((value << (64 - bits)) as i64 >> (64 - bits)) as u64,
            _ => value,
        }
    }
}

/// The layout of a `memref` or a `vector`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shaped {
    pub element: Scalar,
    /// `None` stands for `?`.
    pub shape: Vec<Option<u64>>,
    /// In elements; `None` where they are not constant.
    pub strides: Vec<Option<i64>>,
}

impl Shaped {
    /// How many elements it has, if its shape is constant.
    pub fn elements(&self) -> Option<u64> {
        self.shape
            .iter()
            .try_fold(1_u64, |count, &size| count.checked_mul(size?))
    }

    pub fn bytes(&self) -> Option<u64> {
        Some(
            self.elements()?
                .checked_mul(self.element.bits().into())?
                .div_ceil(8),
        )
    }

    /// From the inside of `memref<...>`.
    fn read(mut inside: Cursor<'_>) -> Option<Self> {
        let mut spelling: String = inside.until_comma().map(Node::text).collect();
        let mut shape = Vec::new();
        while spelling.starts_with(|c: char| c == '?' || c.is_ascii_digit()) && shape.len() < 32 {
            let (size, rest) = spelling.split_once('x')?;
            shape.push(if size == "?" {
                None
            } else {
                Some(size.parse().ok()?)
            });
            spelling = rest.to_owned();
        }
        let element = match inside.tree().alias(&spelling) {
            Some(alias) => Scalar::named(alias.peek()?.text()),
            None => Scalar::named(&spelling),
        }?;
        let mut strides = row_major(&shape);
        inside.eat(",");
        if inside.eat("strided") {
            let list = inside
                .optional_group(Bracket::Angle)?
                .optional_group(Bracket::Square)?;
            strides = list.list(|it| Ok(it.until_comma().integer().ok())).ok()?;
        } else if inside.at(Kind::Alias) || inside.eat("affine_map") {
            strides.fill(None);
        }
        (strides.len() == shape.len()).then_some(Self {
            element,
            shape,
            strides,
        })
    }
}

fn row_major(shape: &[Option<u64>]) -> Vec<Option<i64>> {
    let stride = |level: usize| {
        let grow = |stride: i64, size: &Option<u64>| stride.checked_mul((*size)?.try_into().ok()?);
        shape[level + 1..].iter().try_fold(1, grow)
    };
    (0..shape.len()).map(stride).collect()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Scalar(Scalar),
    MemRef(Shaped),
    Vector(Shaped),
    /// Any other, as spelled.
    Other(String),
}

impl<'t> Cursor<'t> {
    pub fn ty(&mut self) -> Result<Type> {
        let (name, parameters) = self.type_parts()?;
        let shaped = || Shaped::read(parameters?.inside());
        let spelling = || format!("{}{}", name.text(), parameters.map_or("", Node::text));
        let known = match name.text() {
            "memref" => shaped().map(Type::MemRef),
            "vector" => shaped().map(Type::Vector),
            _ => Scalar::named(&spelling()).map(Type::Scalar),
        };
        Ok(known.unwrap_or_else(|| Type::Other(spelling())))
    }

    /// The `T` of a type such as `!dialect.wrapper<T>`.
    pub fn wrapped_type(&mut self) -> Result<Type> {
        match self.type_parts()? {
            (_, Some(parameters)) => parameters.inside().ty(),
            (name, None) => Err(name.error("expected `<` after this type")),
        }
    }

    /// A type's name and its angle brackets, with aliases resolved.
    fn type_parts(&mut self) -> Result<(Node<'t>, Option<Node<'t>>)> {
        let mut parts = self.spelled_type()?;
        for _ in 0..MAX_ALIAS_CHAIN {
            match self.tree().alias(parts.0.text()) {
                Some(mut definition) => parts = definition.spelled_type()?,
                None => break,
            }
        }
        Ok(parts)
    }

    fn spelled_type(&mut self) -> Result<(Node<'t>, Option<Node<'t>>)> {
        let name = self.accept(Kind::Word).or_else(|| self.accept(Kind::Alias));
        let name = name.ok_or_else(|| self.expected("a type"))?;
        let parameters = self.accept(Kind::Group(Bracket::Angle));
        Ok((name, parameters.inspect(|it| it.ignore())))
    }

    /// Takes a type, if one comes next.
    pub(super) fn skip_type(&mut self) -> bool {
        let is_type = |name: Node<'_>| match (name.kind(), name.text()) {
            (Kind::Word, "memref" | "vector" | "tensor") => true,
            (Kind::Word, text) => Scalar::named(text).is_some(),
            (_, text) => text.starts_with('!'),
        };
        self.peek().is_some_and(is_type) && self.spelled_type().is_ok()
    }

    /// Reads the end of most operations: attributes, then `:` and types. Gives the types in order,
    /// whether commas, `->`, `to` or `into` part them.
    pub fn trailing_types(&mut self) -> Result<Vec<Type>> {
        let mut types = Vec::new();
        self.skip_attributes();
        let mut more = self.eat(":");
        while more {
            match self.optional_group(Bracket::Round) {
                Some(group) => types.extend(group.list(Self::ty)?),
                None => types.push(self.ty()?),
            }
            more = [",", "->", "to", "into"]
                .iter()
                .any(|separator| self.eat(separator));
        }
        self.skip_attributes();
        self.finish()?;
        Ok(types)
    }

    /// Reads `%name: type {attributes} loc(...)`, of which only the type must be there.
    pub fn parameter(&mut self) -> Result<(Option<Node<'t>>, Type)> {
        let name = self.accept(Kind::Value);
        if name.is_some() {
            self.expect(":")?;
        }
        let ty = self.ty()?;
        self.skip_attributes();
        if self.eat("loc") {
            self.parentheses()?.ignore();
        }
        Ok((name, ty))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int {
                bits,
                unsigned: false,
            } => write!(f, "i{bits}"),
            Self::Int {
                bits,
                unsigned: true,
            } => write!(f, "ui{bits}"),
            Self::Block(bytes) => write!(f, "!aiex.bfp<\"v{0}bfp16ebs{0}\">", bytes - 1),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// Without layout or memory space.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, shaped) = match self {
            Self::Scalar(scalar) => return scalar.fmt(f),
            Self::Other(spelling) => return f.write_str(spelling),
            Self::MemRef(shaped) => ("memref", shaped),
            Self::Vector(shaped) => ("vector", shaped),
        };
        write!(f, "{name}<")?;
        for size in &shaped.shape {
            match size {
                Some(size) => write!(f, "{size}x")?,
                None => f.write_str("?x")?,
            }
        }
        write!(f, "{}>", shaped.element)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tree::tests::tree;
    use super::*;

    #[test]
    fn types_print_as_they_were_read() {
        for text in [
            "ui8",
            "memref<f32>",
            "memref<4x?xindex>",
            "vector<32xbf16>",
            "!a.b<c>",
            "memref<8x!aiex.bfp<\"v8bfp16ebs8\">>",
        ] {
            assert_eq!(tree(text).root().ty().unwrap().to_string(), text);
        }
    }

    #[test]
    fn layouts_give_strides() {
        let strides = |text| match tree(text).root().ty().unwrap() {
            Type::MemRef(shaped) => shaped.strides,
            other => panic!("{other}"),
        };
        assert_eq!(strides("memref<2 x 3 x i16, 2>"), [Some(3), Some(1)]);
        assert_eq!(
            strides("!t !t = memref<2x3xi8, strided<[?, 2], offset: 1>>"),
            [None, Some(2)]
        );
    }
}
