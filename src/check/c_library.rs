//! Tells when a kernel calls what the host's C library has and a core's lacks.

use std::path::Path;

use object::{Object, ObjectSymbol};

use crate::diagnostic::{Code, Diagnostic, Place};

/// Peano's math library has only `fabs`. Each of these also stands for its `f` and `l` forms.
/// Roots and rounding are left out, since the host's compiler may call them for our own headers.
const MATH: [&str; 35] = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fmod",
    "frexp",
    "hypot",
    "ldexp",
    "lgamma",
    "log",
    "log10",
    "log1p",
    "log2",
    "modf",
    "pow",
    "remainder",
    "scalbn",
    "sin",
    "sincos",
    "sinh",
    "tan",
    "tanh",
    "tgamma",
];
const OTHERS: [&str; 14] = [
    "aligned_alloc",
    "atof",
    "atoi",
    "bsearch",
    "calloc",
    "free",
    "malloc",
    "qsort",
    "rand",
    "realloc",
    "srand",
    "strtod",
    "strtof",
    "strtol",
];

/// A warning for each such function that `object`, which was compiled from `source`, calls.
pub(crate) fn missing_functions(object: &[u8], source: &Path) -> Vec<Diagnostic> {
    let Ok(file) = object::File::parse(object) else {
        return Vec::new();
    };
    let called = file.symbols().filter(ObjectSymbol::is_undefined);
    // glibc 2.38 has renamed `strtol` and its like.
    let names = called.filter_map(|it| Some(it.name().ok()?.trim_start_matches("__isoc23_")));
    names.filter_map(|name| warning(name, source)).collect()
}

fn warning(name: &str, source: &Path) -> Option<Diagnostic> {
    let is_form_of = |stem: &&str| matches!(name.strip_prefix(stem), Some("" | "f" | "l"));
    let stem = MATH.into_iter().find(is_form_of);
    if stem.is_none() && !OTHERS.contains(&name) {
        return None;
    }
    let mut warning = Diagnostic::warning(format!(
        "`{}` calls `{name}`, which a core's C library lacks",
        source.file_name()?.display()
    ))
    .coded(Code::MissingCFunction)
    .note("the simulator calls the host's, but a core that reaches the call will not link");
    if let Some(place) = first_call(source, &[name, stem.unwrap_or(name)]) {
        warning = warning.label(place, "");
    }
    Some(match stem {
        Some(_) => {
            warning.help("use aie_api's functions, lut_based_ops.h, or a series of your own")
        }
        None => warning,
    })
}

/// C++ may call `expf` as `std::exp`, so there are several `names`.
fn first_call(source: &Path, names: &[&str]) -> Option<Place> {
    let bytes = std::fs::read(source).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    (1..).zip(text.lines()).find_map(|(number, line)| {
        let code = line.split("//").next()?;
        let mut matches = names.iter().flat_map(|name| code.match_indices(name));
        let (start, _) = matches.find(|&(start, name)| {
            !code[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_')
                && code[start + name.len()..].trim_start().starts_with('(')
        })?;
        Some(Place::in_file(source, number, start + 1))
    })
}
