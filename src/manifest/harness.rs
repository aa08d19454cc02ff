//! A design around one kernel, for testing it alone: one core calls it once in each launch.

use std::fmt::Write;

use super::Entry;
use super::schema::{KERNEL_KEYS, Reader};
use super::value::{Table, Value};
use crate::arch::{DEFAULT_STACK_BYTES, Direction, ElementType, WORD_BYTES};
use crate::build::Design;
use crate::diagnostic::Result;
use crate::format::Number;

const KEYS: &[&str] = &[
    "function",
    "args",
    "stack-size",
    "devices",
    "allow",
    "tests",
];
const OBJECT: &str = "kernel.o";
/// Each transfer takes one of a tile's 16 descriptors, and one of a channel's 4 places in its queue.
const MAX_BUFFERS_EACH_WAY: usize = 4;

pub(super) struct Harness {
    pub entry: Entry,
    arguments: Vec<Argument>,
}

struct Argument {
    name: String,
    element: ElementType,
    kind: Kind,
}

enum Kind {
    Buffer(Direction, Vec<u64>),
    Scalar(Number),
}

impl Harness {
    /// Reads `[kernels.NAME]`, with the scalars that `case` gives.
    pub fn read(reader: &Reader<'_>, owner: Value<'_>, case: Table<'_>) -> Result<Self> {
        let table = owner.table(&[KEYS, KERNEL_KEYS])?;
        let function = table.string("function")?.unwrap_or(owner.key.into());
        if !is_identifier(&function) {
            let error = owner.error(format!("{function:?} cannot name a C function"));
            return Err(error.help("give its name as `function = \"...\"`"));
        }
        let given = case.get("scalars").map_or(Ok(Vec::new()), Value::entries)?;
        let arguments = table.list("args", |it| Argument::read(it, &given))?;
        let is_scalar = |name: &str| {
            arguments
                .iter()
                .any(|it| it.name == name && it.buffer().is_none())
        };
        if let Some(unknown) = given.iter().find(|it| !is_scalar(it.key)) {
            return Err(unknown.error(format!("`{function}` has no scalar `{}`", unknown.key)));
        }
        let stack = table
            .get("stack-size")
            .map_or(Ok(DEFAULT_STACK_BYTES), Value::count)?;
        let [inputs, outputs] =
            [Direction::is_read, Direction::is_written].map(|way| moved(&arguments, way));
        if outputs.is_empty() || inputs.len().max(outputs.len()) > MAX_BUFFERS_EACH_WAY {
            let message = format!(
                "a kernel alone needs 1 to {MAX_BUFFERS_EACH_WAY} outputs, and at most as many inputs"
            );
            return Err(owner
                .error(message)
                .help("list them, as in `args = [\"in x: i32[64]\", \"out y: i32[64]\"]`"));
        }

        let design = Design::from_mlir(owner.key, &mlir(&function, &arguments, stack))?;
        let buffers = arguments.iter().filter(|it| it.buffer().is_some());
        let design = design.parameter_names(buffers.map(|it| &it.name));
        let kernel = reader.kernel_in(owner, table)?.object(OBJECT);
        let mut entry = Entry {
            design: design.kernel(kernel),
            devices: Vec::new(),
        };
        reader.apply(reader.top, &mut entry)?;
        reader.apply(table, &mut entry)?;
        // The case's macros are to win over these.
        entry.design.kernels[0].options.defines.clear();
        Ok(Self { entry, arguments })
    }

    pub fn constants(&self) -> serde_json::Map<String, serde_json::Value> {
        let scalars = self.arguments.iter().filter_map(|it| match it.kind {
            Kind::Scalar(number) => Some((it.name.clone(), serde_json::json!(number))),
            Kind::Buffer(..) => None,
        });
        scalars.collect()
    }
}

impl Argument {
    /// Reads `in x: bf16[4, 64]`, `n: i32` or `n: i32 = 64`.
    fn read(value: Value<'_>, given: &[Value<'_>]) -> Result<Self> {
        let text = value.string()?;
        let malformed = || {
            (value.error(format!("{text:?} does not describe an argument")))
                .help("write a buffer as \"in x: bf16[4, 64]\", with `in`, `out` or `inout`, and a scalar as \"n: i32 = 64\"")
        };
        let (head, tail) = text.split_once(':').ok_or_else(malformed)?;
        let (type_name, rest) = tail.split_at(tail.find(['[', '=']).unwrap_or(tail.len()));
        let element: ElementType = serde_json::from_value(type_name.trim().into())
            .map_err(|cause| value.error(format!("the argument's type is not known: {cause}")))?;
        let (name, kind) = match head.split_whitespace().collect::<Vec<_>>()[..] {
            [direction @ ("in" | "out" | "inout"), name] => {
                let lengths = rest
                    .trim_end()
                    .strip_prefix('[')
                    .and_then(|it| it.strip_suffix(']'));
                let lengths = lengths
                    .ok_or_else(malformed)?
                    .split(',')
                    .map(|it| it.trim().parse());
                let shape: Vec<u64> = lengths.collect::<Result<_, _>>().map_err(|_| malformed())?;
                let bytes = shape
                    .iter()
                    .try_fold(element.size() as u64, |all, &it| all.checked_mul(it));
                if !bytes.is_some_and(|it| it > 0 && it.is_multiple_of(WORD_BYTES as u64)) {
                    let error =
                        value.error(format!("`{name}` is not a whole number of 4-byte words"));
                    return Err(error.help("a DMA moves only those, so pad the buffer"));
                }
                (
                    name,
                    Kind::Buffer(Direction::of(direction != "out", direction != "in"), shape),
                )
            }
            [name] if !rest.starts_with('[') => {
                let place = given.iter().find(|it| it.key == name);
                let text = place.map_or(Ok(rest.trim_start_matches('=').into()), |it| it.word())?;
                let number =
                    Number::parse(element, text.trim()).filter(|it| it.value().is_finite());
                let number = number.ok_or_else(|| {
                    (place.unwrap_or(&value).error(format!("`{name}` needs a value that fits {element}")))
                        .help(format!("write \"{name}: {element} = 1\", or `scalars = {{ {name} = 1 }}` in the case"))
                })?;
                (name, Kind::Scalar(number))
            }
            _ => return Err(malformed()),
        };
        is_identifier(name)
            .then(|| Self {
                name: name.into(),
                element,
                kind,
            })
            .ok_or_else(malformed)
    }

    fn buffer(&self) -> Option<(Direction, u64)> {
        match &self.kind {
            Kind::Buffer(direction, shape) => Some((*direction, shape.iter().product())),
            Kind::Scalar(_) => None,
        }
    }

    fn mlir_type(&self) -> String {
        let element = self.element.to_string();
        match &self.kind {
            Kind::Scalar(_) => element.replace('u', "i"),
            Kind::Buffer(_, shape) => {
                let lengths: String = shape.iter().map(|it| format!("{it}x")).collect();
                format!("memref<{lengths}{}>", element.replace('u', "ui"))
            }
        }
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The buffers that go one way, with their numbers of elements.
fn moved(arguments: &[Argument], way: fn(Direction) -> bool) -> Vec<(&Argument, u64)> {
    let buffers = arguments.iter().filter_map(|it| Some((it, it.buffer()?)));
    buffers
        .filter(|(_, (direction, _))| way(*direction))
        .map(|(it, (_, elements))| (it, elements))
        .collect()
}

/// Each buffer is one of the core's own. A ring of descriptors fills the inputs, and another sends
/// the outputs, so that two channels serve any number of them.
fn mlir(function: &str, arguments: &[Argument], stack_bytes: u64) -> String {
    let [mut buffers, mut constants, mut rings, mut transfers] = <[String; 4]>::default();
    let (mut operands, mut types, mut parameters) = (Vec::new(), Vec::new(), Vec::new());
    for argument in arguments {
        let (name, ty) = (&argument.name, argument.mlir_type());
        let _ = match argument.kind {
            Kind::Scalar(number) if argument.element.is_float() => {
                writeln!(
                    constants,
                    "      %arg_{name} = arith.constant {:.17e} : {ty}",
                    number.value()
                )
            }
            Kind::Scalar(number) => writeln!(
                constants,
                "      %arg_{name} = arith.constant {number} : {ty}"
            ),
            Kind::Buffer(..) => {
                parameters.push(format!("%host_{name} : {ty}"));
                writeln!(
                    buffers,
                    "    %arg_{name} = aie.buffer(%tile) {{sym_name = \"arg_{name}\"}} : {ty}"
                )
            }
        };
        operands.push(format!("%arg_{name}"));
        types.push(ty);
    }

    let (inputs, outputs) = (
        moved(arguments, Direction::is_read),
        moved(arguments, Direction::is_written),
    );
    let ways = [
        ("in", "S2MM", "free", "full", &inputs),
        ("out", "MM2S", "full", "free", &outputs),
    ];
    for (way, channel, taken, given, list) in ways.into_iter().filter(|it| !it.4.is_empty()) {
        let _ = writeln!(
            rings,
            "      aie.dma_start({channel}, 0, ^{way}0, ^after_{way})"
        );
        for (index, (argument, elements)) in list.iter().enumerate() {
            let (name, ty, next) = (
                &argument.name,
                argument.mlir_type(),
                (index + 1) % list.len(),
            );
            let _ = writeln!(
                rings,
                "    ^{way}{index}:
      aie.use_lock(%{way}_{taken}, AcquireGreaterEqual, 1)
      aie.dma_bd(%arg_{name} : {ty}, 0, {elements})
      aie.use_lock(%{way}_{given}, Release, 1)
      aie.next_bd ^{way}{next}"
            );
            let id = index
                + if way == "out" {
                    MAX_BUFFERS_EACH_WAY
                } else {
                    0
                };
            let _ = writeln!(
                transfers,
                "      aiex.npu.dma_memcpy_nd(%host_{name}[0, 0, 0, 0][1, 1, 1, {elements}][0, 0, 0, 1]) \
                 {{id = {id} : i64, metadata = @{way}}} : {ty}"
            );
        }
        let _ = writeln!(rings, "    ^after_{way}:");
    }
    let waits = "      aiex.npu.dma_wait {symbol = @out}\n".repeat(outputs.len());

    let (operands, types, parameters) =
        (operands.join(", "), types.join(", "), parameters.join(", "));
    let (inputs, outputs) = (inputs.len(), outputs.len());
    format!(
        r#"module {{
  aie.device(npu2) {{
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)
{buffers}    %in_free = aie.lock(%tile) {{init = {inputs} : i32}}
    %in_full = aie.lock(%tile) {{init = 0 : i32}}
    %out_free = aie.lock(%tile) {{init = {outputs} : i32}}
    %out_full = aie.lock(%tile) {{init = 0 : i32}}
    aie.flow(%shim, DMA : 0, %tile, DMA : 0)
    aie.flow(%tile, DMA : 0, %shim, DMA : 0)
    aie.shim_dma_allocation @in(%shim, MM2S, 0)
    aie.shim_dma_allocation @out(%shim, S2MM, 0)
    func.func private @{function}({types}) attributes {{link_with = "{OBJECT}"}}
    aie.core(%tile) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
{constants}      scf.for %pass = %zero to %forever step %one {{
        aie.use_lock(%in_full, AcquireGreaterEqual, {inputs})
        aie.use_lock(%out_free, AcquireGreaterEqual, {outputs})
        func.call @{function}({operands}) : ({types}) -> ()
        aie.use_lock(%out_full, Release, {outputs})
        aie.use_lock(%in_free, Release, {inputs})
      }}
      aie.end
    }} {{stack_size = {stack_bytes} : i32}}
    aie.mem(%tile) {{
{rings}      aie.end
    }}
    aie.runtime_sequence({parameters}) {{
{transfers}{waits}    }}
  }}
}}
"#
    )
}
