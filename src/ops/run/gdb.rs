//! Running the simulator's worker under gdb.

use std::ffi::OsString;

use crate::tools::host::{HEADERS_ALIAS, Headers};
use crate::{Artifact, Toolchain};

const PRINTERS: &str = include_str!("../../../toolchain/gdb_printers.py");

/// The start of a command line that runs a program under gdb, with a breakpoint on every kernel.
pub(super) fn command(artifact: &Artifact, toolchain: &Toolchain) -> Vec<OsString> {
    let mut commands = vec![
        "set breakpoint pending on".into(),
        "set language c++".into(),
        // A string of JSON is one of Python too.
        format!("python exec({})", serde_json::json!(PRINTERS)),
    ];
    let headers = Headers::installed(&toolchain.cache);
    commands
        .extend(headers.map(|it| format!("set substitute-path {HEADERS_ALIAS} {:?}", it.folder())));

    let functions = artifact
        .read_design()
        .map_or(Vec::new(), |it| it.outline.functions);
    let is_name = |name: &&String| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let symbols = functions.iter().map(|it| &it.symbol).filter(is_name);
    commands.extend(symbols.map(|symbol| format!("break -qualified {symbol}")));
    commands.push("run".into());

    let mut words = vec!["gdb".into(), "-q".into()];
    words.extend(
        commands
            .into_iter()
            .flat_map(|it| ["-ex".into(), it.into()]),
    );
    words.push("--args".into());
    words
}
