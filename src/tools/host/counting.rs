//! Makes a kernel count its scalar work, by adding to the assembly that the host's compiler writes.
//!
//! That is optimised code, so what a compiler folds or hoists is not counted. Only instructions of
//! the user's own lines count, since those of our headers stand for vector operations. So that the
//! count stays below a core's, it leaves out whatever may be the stack, an address or a loop's step.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::{HostCompiler, UNCOMPRESSED, is_foreign};
use crate::diagnostic::Result;
use crate::machine::Count;
use crate::os::{Invocation, WorkFolder, read};
use crate::tools::messages::compiler_failure;

/// With the second, every access to the stack is known by its register. The third lets us push.
pub(super) const FLAGS: [&str; 4] = [
    "-DNPU_SIM_COUNT",
    "-fno-omit-frame-pointer",
    "-mno-red-zone",
    "-S",
];

/// The headers whose floating point is the user's own, behind an operator or an overload.
const WRAPPERS: [&str; 3] = ["bfloat16.h", "standard_library.h", "cmath"];
const LIBRARY: &str = "acos asin atan atan2 cbrt cos cosh erf erfc exp exp2 expm1 fmod hypot log \
                       log10 log1p log2 pow sin sincos sinh tan tanh";
const FLOAT: &str = "add sub mul min max comi ucomi";
const INTEGER: &str = "add sub and or xor not neg imul sal sar shl shr rol ror";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Author {
    User,
    Wrapper,
    Other,
}

impl HostCompiler {
    /// If `command` had the [`FLAGS`], turns the assembly that it wrote into an object that counts.
    pub(super) fn add_counting(&self, command: &Invocation, source: &Path) -> Result<()> {
        let output = command.words().skip_while(|&it| it != "-o").nth(1);
        let Some(output) = output.filter(|_| command.words().any(|it| it == FLAGS[0])) else {
            return Ok(());
        };
        let assembly = counting(&String::from_utf8_lossy(&read(output.as_ref())?));
        let work = WorkFolder::new()?;
        let assemble = (self.command.clone().args(["-c", UNCOMPRESSED]))
            .arg(work.write("kernel.s", assembly)?)
            .arg("-o")
            .arg(output);
        match self.runner.run(&assemble)? {
            outcome if outcome.succeeded() => Ok(()),
            outcome => Err(compiler_failure(source, &outcome)),
        }
    }
}

/// The same assembly, with each run of instructions followed by the sums of what it does.
fn counting(assembly: &str) -> String {
    let (mut authors, mut author) = (HashMap::new(), Author::Other);
    let (mut out, mut sums) = (String::new(), BTreeMap::<Count, u32>::new());
    let mut bfloat16_loads = 0;
    for line in assembly.lines() {
        let (first, rest) = first_word(line);
        match first {
            ".file" => {
                let (number, names) = first_word(rest);
                authors.insert(number, author_of(names));
            }
            ".loc" => author = *authors.get(first_word(rest).0).unwrap_or(&Author::Other),
            _ => {
                let operands = rest.split('#').next().unwrap_or_default().trim_end();
                work_of(first, operands, author).for_each(|it| *sums.entry(it).or_default() += 1);
                let is_bfloat16 = author == Author::Wrapper && first == "movzwl";
                bfloat16_loads += u32::from(is_bfloat16 && access(first, operands).is_some());
            }
        }
        if ends_a_run(first) {
            // Away from scalar arithmetic, they may be the lanes of a vector.
            let loads = std::mem::take(&mut bfloat16_loads);
            if loads > 0 && sums.contains_key(&Count::ScalarFloats) {
                *sums.entry(Count::ScalarLoads).or_default() += loads;
            }
        }
        if ends_a_run(first) && !sums.is_empty() {
            // These leave the flags as they are, for a jump that follows.
            out.push_str("\tpushq %rax\n");
            for (count, sum) in std::mem::take(&mut sums) {
                let counter = format!("npu_sim_counters+{}(%rip)", 8 * count as usize);
                let add = format_args!("\tmovq {counter}, %rax\n\tleaq {sum}(%rax), %rax");
                let _ = writeln!(out, "{add}\n\tmovq %rax, {counter}");
            }
            out.push_str("\tpopq %rax\n");
        }
        out.extend([line, "\n"]);
    }
    out
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (first, rest.trim_start())
}

/// From a quoted path, or from a quoted folder and then a name.
fn author_of(names: &str) -> Author {
    let path: PathBuf = names.split('"').skip(1).step_by(2).collect();
    match is_foreign(&path) {
        false => Author::User,
        true if WRAPPERS.iter().any(|it| path.ends_with(it)) => Author::Wrapper,
        true => Author::Other,
    }
}

/// Whether this is a jump, or a label that one may lead to.
fn ends_a_run(word: &str) -> bool {
    match word.strip_suffix(':').and_then(|it| it.strip_prefix(".L")) {
        // As g++ and clang name them. The others are for debuggers.
        Some(label) => label.parse::<u32>().is_ok() || label.contains('_'),
        None => ["j", "call", "ret", "notrack", "ud2"]
            .iter()
            .any(|it| word.starts_with(it)),
    }
}

fn work_of(mnemonic: &str, operands: &str, author: Author) -> impl Iterator<Item = Count> {
    let is_users = author == Author::User;
    let float = floating(mnemonic, operands).filter(|_| author != Author::Other);
    let integer = integer(mnemonic, operands).filter(|_| is_users);
    let access = access(mnemonic, operands).filter(|_| is_users);
    [float, integer, access].into_iter().flatten()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

fn floating(mnemonic: &str, operands: &str) -> Option<Count> {
    if mnemonic.starts_with("call") {
        let name = operands.trim_end_matches("@PLT");
        let is_library = is_among(LIBRARY, name) || is_among(LIBRARY, name.strip_suffix('f')?);
        return is_library.then_some(Count::LibraryCalls);
    }
    let mnemonic = mnemonic.trim_start_matches('v');
    match mnemonic.split_at_checked(mnemonic.len().checked_sub(2)?)? {
        ("div" | "sqrt", "ss" | "sd") => Some(Count::SlowOperations),
        (name, "sd") if is_among(FLOAT, name) => Some(Count::SlowOperations),
        (name, "ss") if is_among(FLOAT, name) => Some(Count::ScalarFloats),
        _ => None,
    }
}

/// Only those of 32 bits: wider ones work on the host's addresses.
fn integer(mnemonic: &str, operands: &str) -> Option<Count> {
    let name = mnemonic.strip_suffix('l')?;
    let is_step = matches!(name, "add" | "sub") && operands.starts_with('$');
    let clears = name == "xor" && operands.split_once(", ").is_some_and(|(a, b)| a == b);
    match name {
        "div" | "idiv" => Some(Count::SlowOperations),
        _ => (is_among(INTEGER, name) && !is_step && !clears).then_some(Count::ScalarOperations),
    }
}

fn access(mnemonic: &str, operands: &str) -> Option<Count> {
    let (_, address) = operands.split_once('(')?;
    let is_local = ["%rsp", "%rbp", "%rip"]
        .iter()
        .any(|it| address.starts_with(it));
    let is_vector = operands.contains("mm") && !mnemonic.ends_with("ss");
    // A vector that is copied through integer registers goes in words of 64 bits.
    let is_other = mnemonic.ends_with('q') || mnemonic.starts_with(['.', '#', 'j']);
    if is_local || is_vector || is_other || mnemonic.starts_with("lea") || mnemonic == "call" {
        return None;
    }
    let is_store =
        operands.ends_with(')') && !["cmp", "test"].iter().any(|it| mnemonic.starts_with(it));
    Some(match is_store {
        true => Count::ScalarStores,
        false => Count::ScalarLoads,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stack_addresses_and_steps_are_no_work() {
        use Count::*;
        let cases: [(&str, &[Count]); 10] = [
            (
                "vmulss (%rdi,%rax,4), %xmm0, %xmm0",
                &[ScalarFloats, ScalarLoads],
            ),
            ("imull %edx, %eax", &[ScalarOperations]),
            ("movb %al, 3(%rsi)", &[ScalarStores]),
            ("vaddsd %xmm1, %xmm0, %xmm0", &[SlowOperations]),
            ("call erff@PLT", &[LibraryCalls]),
            ("movl %eax, -8(%rbp)", &[]),
            ("addl $1, %eax", &[]),
            ("xorl %eax, %eax", &[]),
            ("leal 4(%rax), %edx", &[]),
            ("vmovdqa64 (%rdi), %zmm0", &[]),
        ];
        for (line, expected) in cases {
            let (mnemonic, operands) = first_word(line);
            assert_eq!(
                Vec::from_iter(work_of(mnemonic, operands, Author::User)),
                expected
            );
            assert_eq!(work_of(mnemonic, operands, Author::Other).count(), 0);
        }
    }
}
