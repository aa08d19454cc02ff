//! Turns aiecc's failures into a cause, a place and a remedy.

use std::fs;

use super::log::Log;
use super::{GETTING_AIEBU, Product, Run};
use crate::arch::PROGRAM_BYTES;
use crate::diagnostic::{Error, ErrorKind, nearest};
use crate::os::{Outcome, entries};
use crate::tools::messages::{quoting, shortened};

const MAX_ERRORS: usize = 3;
const MAX_BUFFERS_LISTED: usize = 6;
const SMALLER_BUFFERS: &str =
    "make the objects smaller or the FIFOs shallower, or spread the work over more tiles";

/// The error for a run that failed.
pub(super) fn failure(run: &Run<'_>, outcome: &Outcome, log: &Log<'_>) -> Error {
    let explanations = [
        buffer_overflow,
        with_known_remedy,
        section_overflow,
        program_overflow,
        undefined_symbol,
        unusable_object,
        missing_tool,
        unknown_flag,
        unsuitable_tool,
    ];
    let explained = explanations.iter().find_map(|explain| explain(run, log));
    if let Some(error) = explained.or_else(|| own_errors(run, log)) {
        return error;
    }
    let lines = log.relevant_lines();
    let is_cause = |line: &&&str| line.to_lowercase().contains("error");
    let cause = lines.iter().find(is_cause).or(lines.last());
    let error = build(match cause.map(|it| it.trim_start_matches("aiecc: ")) {
        Some(line) => format!("aiecc failed: {}", shortened(line)),
        None => format!("aiecc {}", outcome.ending()),
    });
    match lines.len() {
        0 | 1 => error,
        _ => quoting(error, &lines.join("\n")),
    }
}

/// The error for a run that reported success and left a product out.
pub(super) fn missing_product(run: &Run<'_>, product: Product, log: &Log<'_>) -> Error {
    let what = product.description();
    let error = build(format!("aiecc reported success, but wrote no {what}"));
    let error = match product {
        Product::Instructions if !run.assembly.text.contains("sequence") => {
            error.help("the design needs an `aie.runtime_sequence`, which moves the host's data")
        }
        _ => error,
    };
    quoting(error, log.text)
}

fn build(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Build, message)
}

/// aiecc's own errors, at the user's lines.
fn own_errors(run: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let mut errors = log.errors().take(MAX_ERRORS);
    let first = errors.next()?;
    let mut error = Error::from_diagnostic(ErrorKind::Build, log.diagnostic(first));
    let unknown = ["is unknown", "unknown type", "unknown attribute"];
    if unknown.iter().any(|it| first.text.contains(it)) {
        let aiecc = match run.aiecc.version() {
            Some(version) => format!("mlir-aie {version}"),
            None => "this aiecc".to_owned(),
        };
        error = error.help(format!(
            "unless it is misspelt, the design was printed for another release than {aiecc}: \
             print it again from its Python, or use that release (`npu-build setup --release`)"
        ));
    }
    Some(error.and(errors.map(|message| log.diagnostic(message))))
}

/// Such as `core (0, 2)`, from the name of the step that failed: `main_core_0_2`.
fn failed_core(log: &Log<'_>) -> String {
    let position = || {
        let mut numbers = log.after("_core_")?.split(|c: char| !c.is_ascii_digit());
        Some(format!("core ({}, {})", numbers.next()?, numbers.next()?))
    };
    position().unwrap_or_else(|| "a core".to_owned())
}

fn buffer_overflow(_: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    const MARK: &str = "allocated buffers exceeded available memory";
    let message = log.errors().find(|it| it.text.contains(MARK))?;
    let report = log.text.split_once(MARK)?.1;
    let field =
        |name: &str| -> Option<u8> { report.split_once(name)?.1.split(' ').next()?.parse().ok() };
    let position = crate::arch::Position {
        column: field("col = ")?,
        row: field("row = ")?,
    };
    // Each line of the map is `NAME : 0x400-0x43FF (16384 bytes)`.
    let buffer = |line: &str| {
        let (name, rest) = line.split_once(": 0x")?;
        let (first, rest) = rest.split_once("-0x")?;
        let [first, last] =
            [first, rest.split_whitespace().next()?].map(|it| u64::from_str_radix(it, 16));
        Some((name.trim().to_owned(), first.ok()?..last.ok()? + 1))
    };
    let map = report.split_once("MemoryMap:")?.1;
    let mut buffers: Vec<_> = map.lines().skip(1).map_while(buffer).collect();
    let needed = buffers.iter().map(|(_, range)| range.end).max()?;
    let available = position.kind().limits().memory_bytes;
    let excess = needed.checked_sub(available)?;

    buffers.sort_by_key(|(_, range)| range.start.wrapping_sub(range.end));
    let listed = buffers.iter().take(MAX_BUFFERS_LISTED);
    let listed: Vec<_> = listed
        .map(|(name, it)| format!("{name} ({})", it.end - it.start))
        .collect();
    let error = build(format!(
        "the buffers of tile {position} exceed its memory by {excess} bytes"
    ));
    let text = format!("needs {needed} bytes, and has {available}");
    Some(
        error
            .label(log.place(message), text)
            .note(format!("the largest, in bytes: {}", listed.join(", ")))
            .help(SMALLER_BUFFERS),
    )
}

/// Errors whose own words give the cause and the place.
fn with_known_remedy(_: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    const FIXED_CODE: &str = "instructions are fixed when they are built, so they cannot depend on \
        the sequence's scalar arguments: make those constants, or run with `--backend sim`";
    const STACK: &str = "set `stack_size` on this `aie.core`, or `Worker(stack_size=...)` in IRON";
    const REMEDIES: [(&str, &str); 8] = [
        ("could not be placed", SMALLER_BUFFERS),
        ("could not place buffers", SMALLER_BUFFERS),
        ("stack_size is absent", STACK),
        ("is insufficient: this core needs", STACK),
        (
            "bytes this core's linked sections occupy",
            "raise `data_size` on this `aie.core`, or shrink the kernels' globals and tables",
        ),
        ("to a static TXN binary", FIXED_CODE),
        ("--get-npu-cpp", FIXED_CODE),
        (
            "cannot fit in bank",
            "shrink it, or do not pin it to a bank",
        ),
    ];
    log.errors().find_map(|message| {
        let (_, remedy) = REMEDIES.iter().find(|it| message.text.contains(it.0))?;
        Some(Error::from_diagnostic(ErrorKind::Build, log.diagnostic(message)).help(*remedy))
    })
}

fn section_overflow(_: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let (region, rest) = log.after("will not fit in region '")?.split_once('\'')?;
    let excess = rest.split_once("overflowed by ")?.1;
    let core = failed_core(log);
    Some(match region {
        "program" => too_much_code(&format!("the code of {core}"), &format!(" by {excess}")),
        _ => build(format!(
            "the static data of {core} exceeds the free memory by {excess}"
        ))
        .note(
            "a kernel's globals and tables must fit in the largest gap between the tile's buffers",
        )
        .help("shrink them, or make them an `aie.buffer` that is passed to the kernel"),
    })
}

fn program_overflow(_: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let overflowed = log.text.contains("Overflow of program memory");
    overflowed.then(|| too_much_code("the code of a core", ""))
}

fn too_much_code(subject: &str, amount: &str) -> Error {
    let limit = PROGRAM_BYTES >> 10;
    build(format!(
        "{subject} exceeds the {limit} KiB of program memory{amount}"
    ))
    .help("unroll less, compile the kernels with `--kernel-flag=-Os`, or share them among cores")
}

fn undefined_symbol(run: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let symbol = log.after("undefined symbol: ")?.trim();
    let declaration = [format!("@{symbol}("), format!("@\"{symbol}\"")];
    let place = declaration.iter().find_map(|text| log.place_of(text));
    let is_declared = place.is_some();
    let error = build(format!(
        "undefined symbol `{symbol}`: nothing linked into {} defines it",
        failed_core(log)
    ));
    let error = error.label(place, "");

    let names = linked_names(run);
    let mangled = format!("{}{symbol}", symbol.len());
    let near = nearest(
        symbol,
        names.iter().map(String::as_str).filter(|&it| it != symbol),
    );
    let is_mangled = |name: &String| name.starts_with("_Z") && name.contains(&mangled);
    let help = if names.iter().any(is_mangled) {
        &format!(
            "a kernel defines it as a C++ function: declare it `extern \"C\" ... {symbol}(...)`"
        )
    } else if let Some(near) = near {
        &format!("a kernel defines `{near}`: is one of the two misspelt?")
    } else if is_declared {
        "give the kernel that defines it, and name its object in the function's `link_with`"
    } else {
        "a kernel uses it, so the source that defines it must be compiled and linked too"
    };
    Some(error.help(help))
}

/// The identifiers in the files that were staged for linking.
fn linked_names(run: &Run<'_>) -> Vec<String> {
    let files = entries(run.folder.path());
    let is_linked = |name: &str| run.assembly.text.contains(&format!("\"{name}\""));
    let files = files.filter(|file| file.file_name().to_str().is_some_and(is_linked));
    let mut names = Vec::new();
    for bytes in files.filter_map(|file| fs::read(file.path()).ok()) {
        let words = bytes.split(|&byte| !(byte.is_ascii_alphanumeric() || byte == b'_'));
        let words = words.filter(|word| word.len() > 1);
        names.extend(words.map(|word| String::from_utf8_lossy(word).into_owned()));
    }
    names
}

fn unusable_object(_: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let (name, error) = if let Some(rest) = log.after("error: cannot open ") {
        let name = file_name(rest.split(": ").next()?);
        let error = build(format!(
            "the design links `{name}`, which no kernel provides"
        ));
        (
            name,
            error.help("give its source or the object after the design"),
        )
    } else {
        let message = log
            .errors()
            .find(|it| it.text.contains(" is being placed in '"))?;
        let (path, rest) = message.text.split_once(":(")?;
        let (name, section) = (file_name(path), rest.split(')').next()?);
        let error = build(format!(
            "`{name}` has a section `{section}`, for which a core has no place"
        ));
        let help = match section {
            _ if section.starts_with(".debug") => {
                "aiecc cannot link debug information: compile without -g"
            }
            _ => "remove the attribute or flag that makes this section",
        };
        (name, error.help(help))
    };
    Some(error.label(log.place_of(&format!("\"{name}\"")), ""))
}

fn missing_tool(run: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let by_python = || {
        log.after("No such file or directory: '")
            .filter(|it| !it.contains('/'))
    };
    let by_graph = log
        .after(" tool '")
        .filter(|rest| rest.contains("' not found"));
    let name = by_graph.or_else(by_python)?.split('\'').next()?;
    let location = run.aiecc.tools.location();
    let message = format!("aiecc needs `{name}`, which was not found{location}");
    let help = match name {
        "aiebu-asm" => GETTING_AIEBU,
        _ => "the installation is incomplete: see `npu-build doctor`, or run `npu-build setup`",
    };
    Some(Error::new(ErrorKind::Unavailable, message).help(help))
}

fn unknown_flag(run: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    let marks = [
        "Unknown command line argument '",
        "unknown output selector '",
        "unrecognized arguments: ",
    ];
    let rest = marks.iter().find_map(|mark| log.after(mark))?;
    let flag = rest.split('\'').next()?;
    let message = format!("this aiecc does not take the flag `{flag}`");
    let help = format!(
        "`{} --help` lists those that it takes",
        run.aiecc.program.display()
    );
    Some(build(message).help(help))
}

fn unsuitable_tool(_: &Run<'_>, log: &Log<'_>) -> Option<Error> {
    const MISMATCH: &str =
        "this Peano does not go with this mlir-aie: `npu-build setup` installs a pair";
    const SIGNS: [(&str, &str); 3] = [
        (
            "unrecognized architecture 'aie",
            "the LLVM that ran is not Peano: set PEANO_INSTALL_DIR to llvm-aie",
        ),
        ("expected value token", MISMATCH),
        (
            "unable to legalize instruction",
            "Peano cannot compile this core's body: try `--aiecc-flag=--opt-level=1`, or move the arithmetic into a kernel",
        ),
    ];
    let (sign, help) = SIGNS
        .into_iter()
        .find(|(sign, _)| log.text.contains(sign))?;
    let line = log.text.lines().find(|line| line.contains(sign))?;
    Some(build(shortened(line.trim())).help(help))
}
