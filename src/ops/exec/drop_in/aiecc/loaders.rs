//! Full ELFs and control packets: outputs that configure the array themselves. The real aiecc makes
//! them, and we read them back to learn what the virtual NPU will be given.

use std::fs;
use std::path::PathBuf;

use super::command_line::CommandLine;
use crate::artifact::{instance_digests, loader_digest};
use crate::design::Selection;
use crate::format::elf::Elf;
use crate::ops::exec::drop_in::{Request, real_tools};
use crate::os::{Digest, Invocation};
use crate::{ControlCode, Error, ErrorKind, Result};

/// The flag that names each, and its default name.
const FILES: [(&str, &str); 5] = [
    ("full-elf-name", "aie.elf"),
    ("elf-name", "design.elf"),
    ("ctrlpkt-elf-name", "{0}_ctrlpkt.elf"),
    ("ctrlpkt-name", "{0}_ctrlpkt.bin"),
    ("ctrlpkt-dma-seq-name", "{0}_ctrlpkt_dma_seq.bin"),
];

/// The contents of the files that aiecc has written, each with the symbol of its device.
#[derive(Debug)]
pub(super) struct Loaders(Vec<(String, Vec<u8>)>);

impl Loaders {
    pub fn build(
        request: Request<'_>,
        line: &CommandLine<'_>,
        aiecc: &Invocation,
        devices: &[&str],
    ) -> Result<Self> {
        let modified = |path: &PathBuf| path.metadata().and_then(|it| it.modified()).ok();
        let mut files = Vec::new();
        for (&device, (flag, name)) in devices.iter().flat_map(|it| FILES.map(|file| (it, file))) {
            let path = request.folder.join(line.path(flag, name, device));
            files.push((device, modified(&path), path));
        }
        let outcome = real_tools(request.host).runner().run(aiecc)?;
        if !outcome.succeeded() {
            let message = format!("aiecc {}:\n{}", outcome.ending(), outcome.log());
            return Err(Error::new(ErrorKind::Build, message));
        }
        let written = files
            .iter()
            .filter(|(_, before, path)| modified(path) != *before);
        let read = written
            .filter_map(|(device, _, path)| Some((device.to_string(), fs::read(path).ok()?)));
        Ok(Self(read.collect()))
    }

    /// Of the sequence's control code, with each set of packets that it may be given.
    pub fn digests(&self, selection: &Selection) -> Vec<Digest> {
        let [device, sequence] = [&selection.device_symbol, &selection.sequence]
            .map(|it| it.as_deref().unwrap_or_default());
        let files = || {
            self.0
                .iter()
                .filter(|it| it.0 == device)
                .map(|it| &it.1[..])
        };
        let mut digests = Vec::new();
        for file in files() {
            if let Ok(code) = ControlCode::parse(file) {
                digests.extend(files().map(|packets| loader_digest(&code, &[], packets)));
            } else if let Ok(elf) = Elf::parse("", &file.into()) {
                let name = elf.columns.map(|_| format!("{device}:{sequence}"));
                let instance = elf.instance(name.as_deref());
                digests.extend(instance.iter().flat_map(|it| instance_digests(&elf, it)));
            }
        }
        digests
    }
}
