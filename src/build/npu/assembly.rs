//! The steps that run aiecc.
//!
//! The PDI's key leaves out the body of a sequence that only moves data. When that alone has
//! changed, a second step makes the instructions again and keeps the PDI.

#[cfg(feature = "cli")]
use std::collections::BTreeMap;
use std::sync::Arc;

use super::flags::AieccFlags;
use super::links::Linked;
use super::{Files, may_have_cores, product_for, sequence, tool_record, xclbin};
use crate::artifact::{Artifact, Extra, NpuImage};
use crate::build::Step;
use crate::build::context::{Context, add_tool};
use crate::cache::{self, Key};
use crate::design::{self, DeviceOutline, Outline, Reading};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Source, Span};
use crate::format::{ControlCode, Xclbin, elf};
use crate::os::Digest;
use crate::tools::{Assembly, Identity, Product, is_allocator_retry};

/// What aiecc made, and the digest of the text that it was given.
type AieccOutput = cache::Product<Digest>;

struct Assembler<'a> {
    context: &'a Context<'a>,
    linked: &'a Linked,
    flags: AieccFlags,
    /// The design as aiecc is to read it.
    text: String,
    /// If not, aiecc is asked only for what needs no Peano.
    compiles_cores: bool,
    /// Whether aiecc is to build every device, and not only the selected one.
    builds_all: bool,
}

/// One cached run of aiecc, for exactly these products. With nothing `linked`, it compiles no core.
#[cfg(feature = "cli")]
pub(super) fn run_once(
    context: &Context<'_>,
    linked: Option<&Linked>,
    products: &[Product],
) -> Result<BTreeMap<Product, Arc<[u8]>>> {
    let nothing = Linked::default();
    let mut assembler = Assembler::new(context, linked.unwrap_or(&nothing))?;
    assembler.compiles_cores = linked.is_some();
    assembler.builds_all &= products == [Product::PlacedDesign];
    let mut files = assembler.run_whole("aiecc", products, assembler.title())?;
    let file = |&it: &Product| Some((it, files.remove(&name_of(it))?));
    Ok(products.iter().filter_map(file).collect())
}

pub(super) fn assemble(context: &Context<'_>, linked: &Linked) -> Result<Artifact> {
    let assembler = Assembler::new(context, linked)?;
    let mut artifact = Artifact::empty();
    let mut files;
    let mut extras = context.design.extras.clone();
    let mut products = assembler.products();
    if assembler.needs_full_elf() {
        let message = "the sequence loads devices itself, so it is built as a full ELF alone";
        context
            .log
            .warn([Diagnostic::new_note(message).coded(Code::FullElf)]);
        extras = [Extra::FullElf].into();
        products = vec![Product::FullElf, Product::PlacedDesign];
        files = assembler.full_elf(&products)?;
    } else {
        files = assembler.pdi_and_instructions(&products)?;
        artifact.npu = Some(assembler.image(&files)?);
        if let Some(elf) = assembler.for_scratchpad(&files) {
            extras.insert(Extra::FullElf);
            files.insert(name_of(Product::FullElf), elf.into());
        } else if extras.contains(&Extra::FullElf) {
            files.extend(assembler.full_elf(&[Product::FullElf])?);
        }
    }
    let placed = files.get(&name_of(Product::PlacedDesign));
    artifact.placed_design =
        placed.and_then(|it| Source::decode("placed.mlir", it).ok().map(Arc::new));
    let extra = |it| Some((it, files.remove(&name_of(product_for(it)))?));
    artifact.extras = extras.into_iter().filter_map(extra).collect();

    let aiecc = context.tools.aiecc()?;
    let identity = aiecc.identity(assembler.has_cores(), &products)?;
    let record = tool_record(context, aiecc.version(), &identity)?;
    artifact.provenance.tools.insert("aiecc".to_owned(), record);
    Ok(artifact)
}

impl<'a> Assembler<'a> {
    fn new(context: &'a Context<'a>, linked: &'a Linked) -> Result<Self> {
        Ok(Self {
            context,
            linked,
            flags: AieccFlags::new(context.aiecc_flags),
            text: staged_text(context, linked)?,
            compiles_cores: true,
            builds_all: context.reading.outline.reconfigures,
        })
    }

    fn image(&self, files: &Files) -> Result<NpuImage> {
        let file = |product| files.get(&name_of(product));
        let insts = file(Product::Instructions).cloned().unwrap_or_default();
        let code = ControlCode::parse(&insts).ok();
        if let Some(code) = &code {
            sequence::refuse_omissions(self.context.reading, code)?;
        }
        let pack =
            |pdi: &Arc<[u8]>| xclbin::pack(self.context.reading, &self.flags, pdi, code.as_ref());
        let xclbin = file(Product::Pdi).map(pack).transpose()?;
        Ok(NpuImage {
            xclbin: xclbin.unwrap_or_default().into(),
            insts,
        })
    }

    /// Only a full ELF can have a scratchpad, and aiecc's would never load the PDI of such a design.
    fn for_scratchpad(&self, files: &Files) -> Option<Vec<u8>> {
        let file = |product| files.get(&name_of(product));
        let code = ControlCode::parse(file(Product::Instructions)?).ok();
        let (pdi, code) = (
            file(Product::Pdi)?,
            code.filter(|it| it.scratchpad_words() > 0)?,
        );
        let kernel = elf::Kernel {
            name: self.device().map_or("main", |it| &it.symbol),
            pdi,
            code: &code,
            buffers: 0,
        };
        elf::pack(code.columns(), &[kernel]).ok()
    }

    fn pdi_and_instructions(&self, products: &[Product]) -> Result<Files> {
        let (design, log) = (self.context.design, self.context.log);
        if !products.contains(&Product::Instructions) {
            let message = "the design has no runtime sequence, so there are no instructions";
            log.warn([Diagnostic::new_note(message).coded(Code::NoSequence)]);
        }
        let step = Step::new("Building", self.title());
        let mut made = match self.stored_by_first_release(products) {
            Some(made) => made,
            None => {
                let key = self.key("xclbin", products)?;
                let key = self.with_configuration(key);
                self.context
                    .run_quietly(&step, &key, |_| self.run(products))?
            }
        };

        if made.value != Digest::of(&self.text) {
            let mut key = self.key("instructions", products)?;
            let placed = made.files.get(&name_of(Product::PlacedDesign));
            key.value("the design", &self.text)
                .value("the xclbin's placement", placed.map_or(&[][..], |it| it));
            let step = Step::new("Building", format!("the instructions of {}", design.name));
            let step = step.because("the runtime sequence is not the one built with the xclbin");
            let newer = self
                .context
                .run_quietly(&step, &key, |_| self.instructions(&made, products))?;
            made.files.extend(newer.files);
            // aiecc has repeated those about the design, at their new lines.
            made.warnings.retain(|it| it.labels.is_empty());
            made.warnings.extend(newer.warnings);
        }
        // A cached step may have been run for a copy of the design under another name.
        for label in made.warnings.iter_mut().flat_map(|it| &mut it.labels) {
            label.place.file = self.context.reading.source.name().to_owned();
        }
        log.warn(made.warnings);
        Ok(made.files)
    }

    /// Adds all of the design that can reach the PDI.
    fn with_configuration(&self, mut key: Key) -> Key {
        let reading = self.context.reading;
        key.value("the design", outside_sequences(reading));
        if !self.pdi_ignores_sequences() {
            let bodies = sequence_bodies(reading).map(|it| &reading.source.text()[it.range()]);
            key.value(
                "the sequence, which this step cannot leave out,",
                Digest::of_parts(bodies),
            );
        }
        key
    }

    /// Release 0.1.0 had aiecc pack the xclbin, and stored that, under a key with `xclbinutil` in it.
    fn stored_by_first_release(&self, products: &[Product]) -> Option<AieccOutput> {
        let aiecc = self.context.tools.aiecc().ok()?;
        let mut identity = aiecc.identity(self.has_cores(), products).ok()?;
        identity.files.extend(aiecc.xclbinutil()?);
        let usual = (products.iter().copied())
            .filter(|it| matches!(it, Product::PlacedDesign | Product::Instructions));
        let extras = self.context.design.extras.iter().map(|&it| product_for(it));
        let others = usual.chain(extras.filter(|&it| it != Product::FullElf));
        let outputs = std::iter::once("xclbin".to_owned()).chain(others.map(name_of));
        let key = self.with_configuration(self.key_of("xclbin", outputs, &identity));
        let absent = || Error::new(ErrorKind::Build, "not stored");
        let mut made: AieccOutput = key.run(|_| Ok(()), |_| Err(absent())).ok()?.product;
        let file = made.files.remove("xclbin")?;
        let pdi = Xclbin::parse("", &file).ok()?.partition?.pdis.pop()?;
        // Its warnings were not filtered as they are now.
        made.warnings.retain(|it| !is_allocator_retry(&it.message));
        Some(made.file(name_of(Product::Pdi), &file[pdi.image]))
    }

    /// The instructions alone, if aiecc places the design as it did for `earlier`; else everything.
    fn instructions(&self, earlier: &AieccOutput, products: &[Product]) -> Result<AieccOutput> {
        let reading = |made: &AieccOutput, product| self.reread(made.files.get(&name_of(product))?);
        // An aiecc that offers the lowered design has to compile every core for the placed one.
        let compared = match reading(earlier, Product::LoweredDesign) {
            Some(_) => Product::LoweredDesign,
            None => Product::PlacedDesign,
        };
        let made = self.run(&[Product::Instructions, compared])?;
        let [old, new] = [earlier, &made].map(|it| reading(it, compared));
        let is_given = made.files.contains_key(&name_of(compared));
        let is_same = old.as_ref().map(outside_sequences) == new.as_ref().map(outside_sequences);
        if !is_same || is_given && new.is_none() {
            tracing::debug!("the new sequence changes the placement, and so the xclbin");
            return self.run(products);
        }
        Ok(match (new, reading(earlier, Product::PlacedDesign)) {
            (Some(lowered), Some(placed)) if compared == Product::LoweredDesign => made.file(
                name_of(Product::PlacedDesign),
                with_sequences_of(&placed, &lowered).into_bytes(),
            ),
            _ => made,
        })
    }

    /// Reads a design that aiecc has printed.
    fn reread(&self, printed: &[u8]) -> Option<Reading> {
        let text = without_locations(&String::from_utf8_lossy(printed));
        let source = Arc::new(Source::new("placed.mlir", text));
        design::read(source, &self.context.design.selection).ok()
    }

    fn full_elf(&self, products: &[Product]) -> Result<Files> {
        let title = format!("the full ELF of {}", self.title());
        self.run_whole("full ELF", products, title)
    }

    /// A step that depends on all of the design's text.
    fn run_whole(&self, kind: &'static str, products: &[Product], title: String) -> Result<Files> {
        let mut key = self.key(kind, products)?;
        key.value("the design", &self.text);
        let step = Step::new("Building", title);
        Ok(self.context.run(&step, &key, |_| self.run(products))?.files)
    }

    /// Everything that goes into a run of aiecc, except the design's text.
    fn key(&self, kind: &'static str, products: &[Product]) -> Result<Key> {
        let identity = self
            .context
            .tools
            .aiecc()?
            .identity(self.has_cores(), products)?;
        Ok(self.key_of(kind, products.iter().copied().map(name_of), &identity))
    }

    fn key_of(
        &self,
        kind: &'static str,
        outputs: impl Iterator<Item = String>,
        tools: &Identity,
    ) -> Key {
        let (design, assembly) = (self.context.design, self.assembly(&[], &[]));
        let mut key = self.context.cache().key(kind, &design.name);
        key.folder("the design's folder", design.folder())
            .list("the device", design.selection.device.map(|it| it.name()))
            .list("the device's symbol", assembly.device_symbol)
            .list("the sequence's symbol", assembly.sequence)
            .list("the outputs", outputs);
        for (name, bytes) in &self.linked.files {
            key.value(&format!("the linked file `{name}`"), bytes);
        }
        // What release 0.1.0 stored for such a design lacks the patches of its addresses.
        if self.text.contains("ddr_id") {
            key.value("the respelling of `ddr_id`", "address_patch");
        }
        self.flags.add_to(&mut key);
        add_tool(&mut key, tools);
        key
    }

    fn run(&self, products: &[Product]) -> Result<AieccOutput> {
        let context = self.context;
        let folder = context.tools.work_folder()?;
        for (name, bytes) in &self.linked.files {
            folder.write(name, bytes)?;
        }
        let flags = self.flags.stage(&folder)?;
        // aiecc compiles the cores while it lowers the sequence.
        let slots = context.jobs().take(context.reading.outline.cores.len() + 1);
        let assembly = self.assembly(products, &flags);
        let assembled = (context.tools.aiecc()?).assemble(&assembly, &folder, slots.count())?;

        let mut made = AieccOutput::new(Digest::of(&self.text)).warnings(assembled.warnings);
        for (product, mut bytes) in assembled.products {
            if product.is_design() {
                let text = String::from_utf8_lossy(&bytes);
                bytes = text
                    .replace(&format!("{}/", folder.path().display()), "")
                    .into();
            }
            made = made.file(name_of(product), bytes);
        }
        Ok(made)
    }

    fn assembly<'s>(&'s self, products: &'s [Product], flags: &'s [String]) -> Assembly<'s> {
        let Reading {
            source, outline, ..
        } = self.context.reading;
        let device = self.device().filter(|_| !self.builds_all);
        let sequences = device.map(|it| &it.sequences).filter(|it| it.len() > 1);
        let sequence = sequences
            .zip(outline.sequence)
            .map(|(all, it)| &*all[it].symbol);
        Assembly {
            source,
            text: &self.text,
            has_cores: self.has_cores(),
            products,
            device_symbol: device
                .filter(|_| outline.devices.len() > 1)
                .map(|it| &*it.symbol),
            sequence,
            flags,
        }
    }

    /// What the main run of aiecc is asked for.
    fn products(&self) -> Vec<Product> {
        let has_sequence = self.outline().sequence.is_some()
            || self.is_not_understood() && self.text.contains("sequence");
        let extras = self.context.design.extras.iter().map(|&it| product_for(it));
        [Product::Pdi, Product::PlacedDesign, Product::LoweredDesign]
            .into_iter()
            .chain(has_sequence.then_some(Product::Instructions))
            .chain(extras.filter(|&it| it == Product::InstructionsElf))
            .collect()
    }

    /// Whether the xclbin is certain not to depend on the bodies of the sequences.
    fn pdi_ignores_sequences(&self) -> bool {
        let mut sequences = self.outline().devices.iter().flat_map(|it| &it.sequences);
        sequences.all(|it| it.only_transfers)
            && self.outline().sequence.is_some()
            && !self.is_not_understood()
            && !self.context.design.extras.contains(&Extra::Elf)
    }

    fn has_cores(&self) -> bool {
        let may_have_more = self.is_not_understood() && may_have_cores(&self.text);
        self.compiles_cores && (!self.outline().cores.is_empty() || may_have_more)
    }

    /// Even an expanded load starts by loading an empty PDI, which no xclbin holds.
    fn needs_full_elf(&self) -> bool {
        self.outline().reconfigures
    }

    /// Whether the design may hold more than its outline shows.
    fn is_not_understood(&self) -> bool {
        self.context.reading.model.is_err()
    }

    fn outline(&self) -> &Outline {
        &self.context.reading.outline
    }

    fn device(&self) -> Option<&DeviceOutline> {
        self.outline()
            .selected
            .map(|it| &self.outline().devices[it])
    }

    fn title(&self) -> String {
        let name = &self.context.design.name;
        let device = self.context.reading.device();
        device.map_or_else(|_| name.clone(), |device| format!("{name} ({device})"))
    }
}

/// The design for the chosen device, naming each linked file as it is staged.
fn staged_text(context: &Context<'_>, linked: &Linked) -> Result<String> {
    let reading = context.reading;
    if linked.renamed_files.is_empty() {
        return Ok(reading.text_for_device());
    }
    let edits = linked.renamed_files.iter();
    let edits = edits.map(|(span, name)| (*span, format!("\"{name}\"")));
    let source = Source::new(reading.source.name(), reading.source.replaced(edits));
    Ok(design::read(Arc::new(source), &context.design.selection)?.text_for_device())
}

fn sequence_bodies(reading: &Reading) -> impl Iterator<Item = Span> {
    let sequences = reading.outline.devices.iter().flat_map(|it| &it.sequences);
    sequences.map(|it| it.body)
}

fn outside_sequences(reading: &Reading) -> String {
    let edits = sequence_bodies(reading).map(|body| (body, "{}".to_owned()));
    reading.source.replaced(edits)
}

fn with_sequences_of(design: &Reading, other: &Reading) -> String {
    let bodies = sequence_bodies(other).map(|it| other.source.text()[it.range()].to_owned());
    design.source.replaced(sequence_bodies(design).zip(bodies))
}

/// Without `loc(#loc1)` and `#loc1 = ...`, whose numbers change with every line of a sequence.
fn without_locations(text: &str) -> String {
    let mut kept = String::new();
    for line in text.lines().filter(|line| !line.starts_with("#loc")) {
        let mut parts = line.split(" loc(#loc");
        kept.extend(parts.next());
        kept.extend(parts.map(|part| part.split_once(')').map_or(part, |(_, after)| after)));
        kept.push('\n');
    }
    kept
}

fn name_of(product: Product) -> String {
    product.description().to_owned()
}
