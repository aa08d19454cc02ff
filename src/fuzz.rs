//! What the targets of fuzz/ call. Nothing here may panic or hang, whatever the bytes.

use std::sync::Arc;

use crate::design::respell::Respelling;
use crate::diagnostic::Source;
use crate::format::elf::{self, Elf};
use crate::format::tensor::{Container, text};
use crate::format::{Capture, Configuration, Kind, Xclbin, check_routes, saved_words};
use crate::manifest::{FILE_NAME, Manifest, parse_cases};
use crate::{Artifact, ControlCode, build, check, design};

pub fn mlir(bytes: &[u8]) {
    let Ok(source) = Source::decode("design.mlir", bytes).map(build::tidied) else {
        return;
    };
    let lines = source.text().lines().count();
    if let Some(respelled) = Respelling::new(source.text()).at_line(1 + bytes.len() % lines.max(1))
    {
        assert_eq!(respelled.text().lines().count(), lines);
    }
    match design::read(Arc::new(source), &Default::default()) {
        Ok(reading) => check::design(&reading)
            .iter()
            .for_each(|it| drop(it.to_string())),
        Err(error) => drop(error.to_string()),
    }
}

pub fn manifest(bytes: &[u8]) {
    let Ok(source) = Source::decode(FILE_NAME, bytes).map(build::tidied) else {
        return;
    };
    let cases = parse_cases(&source, "".as_ref()).into_iter().flatten();
    let errors = cases.filter_map(|it| it.case.err());
    (errors.chain(Manifest::parse(&source, FILE_NAME.as_ref()).err()))
        .for_each(|it| drop(it.to_string()));
}

pub fn xclbin(bytes: &[u8]) {
    Kind::of(bytes);
    if let Ok(xclbin) = Xclbin::parse("it", bytes) {
        let code = ControlCode::new(crate::Generation::Npu2.device());
        for kernel in &xclbin.kernels {
            drop(check_routes(&xclbin, bytes, &kernel.name, &code));
        }
    }
}

pub fn pdi(bytes: &[u8]) {
    for tile in Configuration::of_pdi(bytes)
        .iter()
        .flat_map(|it| it.tiles.values())
    {
        (tile.starts.iter()).for_each(|it| drop(tile.chain(it.2.descriptor)));
        (tile.descriptors.values()).for_each(|it| drop(it.pattern.simplified()));
    }
}

pub fn trace(bytes: &[u8]) {
    let Ok(Some(words)) = saved_words("it", bytes) else {
        return;
    };
    for unit in Capture::decode("it", &words)
        .iter()
        .flat_map(|it| &it.units)
    {
        for spans in &unit.recording.spans {
            assert!(spans.is_sorted_by(|earlier, later| earlier.end < later.start));
        }
    }
}

pub fn elf(bytes: &[u8]) {
    let Ok(elf) = Elf::parse("it", &bytes.into()) else {
        return;
    };
    drop(elf.instance(None));
    for elf::Contents { code, .. } in elf.instances.iter().flat_map(|it| elf.contents(it)) {
        let mut stream = elf::Stream::new(&code).unwrap();
        (stream.relocations.iter()).for_each(|it| it.apply(&mut stream.words, 1 << 40));
        code.footprint();
    }
}

pub fn control_code(bytes: &[u8]) {
    if let Ok(code) = ControlCode::parse(bytes) {
        code.instructions().for_each(|it| drop(it.to_string()));
        code.footprint();
        code.trace_units();
        assert_eq!(
            ControlCode::parse(&code.to_bytes()).unwrap().words(),
            code.words()
        );
    }
}

pub fn record(bytes: &[u8]) {
    if let Ok(artifact) = Artifact::from_bytes(bytes, &[b"xclbin", b"insts"]) {
        artifact
            .warnings()
            .iter()
            .for_each(|it| drop(it.to_string()));
        (artifact.parameters().into_iter().flatten()).for_each(|it| _ = it.elements());
        artifact.to_files();
    }
}

pub fn tensor(bytes: &[u8]) {
    if let Ok(mut table) = text::Table::parse(bytes) {
        table.drop_numbering(|count| count == 4);
        drop(table.to_array(crate::ElementType::I32));
    }
    let header = Container::sniff(bytes)
        .and_then(|(format, length)| Some((format, bytes.get(..length as usize)?)));
    let tensors = header.and_then(|(format, header)| format.parse(header).ok());
    for tensor in tensors.into_iter().flatten() {
        if tensor.bytes() <= bytes.len() as u64 {
            tensor.made_plain(vec![0; tensor.bytes() as usize]);
        }
    }
}
