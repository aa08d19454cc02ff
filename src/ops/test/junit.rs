//! A report in JUnit's XML, which CI services show.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::report::{CaseReport, Outcome, TestReport, count};
use crate::ops::output_files::FileGuard;

/// Keeps an earlier run's report from passing for that of a run which writes none.
pub(super) fn remove_earlier(path: &Path, guard: &FileGuard) {
    let mut start = String::new();
    let is_ours = path.is_file()
        && File::open(path).is_ok_and(|file| file.take(72).read_to_string(&mut start).is_ok())
        && start.contains(r#"<testsuites name="npu-build""#);
    if is_ours && guard.check(path).is_ok() {
        let _ = path.canonicalize().and_then(fs::remove_file);
    }
}

/// Each design is a suite.
pub(super) fn write(file: impl Write, report: &TestReport) -> io::Result<()> {
    let mut writer = Writer::new_with_indent(file, b' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(
        &mut writer,
        "testsuites",
        "npu-build",
        &report.cases,
        |writer| {
            let mut suites = report.cases.chunk_by(|a, b| a.design == b.design);
            suites.try_for_each(|cases| {
                group(writer, "testsuite", &cases[0].design, cases, |writer| {
                    cases.iter().try_for_each(|case| write_case(writer, case))
                })
            })
        },
    )?;
    writeln!(writer.get_mut())
}

fn group<W: Write>(
    writer: &mut Writer<W>,
    tag: &str,
    name: &str,
    cases: &[CaseReport],
    contents: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let seconds: f64 = cases.iter().map(|it| it.seconds).sum();
    let element = writer.create_element(tag).with_attributes([
        ("name", &*legal(name)),
        ("tests", &cases.len().to_string()),
        ("failures", &count(cases, Outcome::Failed).to_string()),
        ("skipped", &count(cases, Outcome::Skipped).to_string()),
        ("time", &format!("{seconds:.3}")),
    ]);
    element.write_inner_content(contents).map(drop)
}

fn write_case(writer: &mut Writer<impl Write>, case: &CaseReport) -> io::Result<()> {
    let element = writer.create_element("testcase").with_attributes([
        ("classname", &*legal(&case.design)),
        ("name", &legal(&case.name_with_device())),
        ("time", &format!("{:.3}", case.seconds)),
    ]);
    let reports: Vec<_> = case.diagnostics.iter().map(ToString::to_string).collect();
    let text = legal(&reports.join("\n\n"));
    let cause = case.diagnostics.iter().find(|it| it.is_error());
    let (tag, message) = match case.outcome {
        Outcome::Passed if text.is_empty() => return element.write_empty().map(drop),
        Outcome::Passed => ("system-err", None),
        Outcome::Skipped => ("skipped", Some("its device does not fit the NPU".into())),
        Outcome::Failed => ("failure", cause.map(|it| legal(it.message()))),
    };
    let contents = |writer: &mut Writer<_>| {
        let child = writer
            .create_element(tag)
            .with_attributes(message.as_deref().map(|it| ("message", it)));
        child.write_text_content(BytesText::new(&text)).map(drop)
    };
    element.write_inner_content(contents).map(drop)
}

/// XML cannot hold most control characters, even escaped.
fn legal(text: &str) -> String {
    let is_illegal =
        |c: char| (c < ' ' && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
}
