//! Makes a design again from the sources that were filed for a PDI.

use super::design::Origin;
use super::filing::pdi_question;
use super::{Design, Kernel, Toolchain};
use crate::artifact::{FiledDesign, FiledKernel};
use crate::diagnostic::{Error, ErrorKind, Result, Source};
use crate::os::{Digest, WorkFolder};

impl Toolchain {
    /// The design that a PDI, real or simulator-only, was made from.
    pub(crate) fn filed_design(&self, pdi: &[u8]) -> Result<FiledDesign> {
        let filed = || FiledDesign::from_pdi(&self.cache.recall(&pdi_question(pdi))?).ok()?;
        FiledDesign::from_pdi(pdi)?.or_else(filed).ok_or_else(|| {
            let message = "the simulator cannot run this xclbin, whose sources are not known";
            Error::new(ErrorKind::Unavailable, message)
                .note("an xclbin holds machine code for the NPU")
                .help("delete it and its kernels' objects, as with `make clean`, and build them again under `npu-build exec`")
        })
    }

    /// Sources that have changed or gone are written to `folder` as they were. Headers cannot be.
    pub(crate) fn restore(&self, filed: &FiledDesign, folder: &WorkFolder) -> Result<Design> {
        let is_intact = |it: &&(String, _)| self.cache.digest(it.0.as_ref()).ok() == Some(it.1);
        if let Some((header, _)) = filed.headers.iter().find(|it| !is_intact(it)) {
            let message =
                format!("`{header}` has changed since the xclbin's kernels were compiled");
            return Err(Error::new(ErrorKind::Invalid, message)
                .note("the simulator compiles them again, and would not run what the xclbin holds")
                .help("delete the objects and the xclbin, as with `make clean`, and build again"));
        }
        let kernels = filed.kernels.iter().map(|it| it.restore(folder));
        Ok(Design {
            kernels: kernels.collect::<Result<_>>()?,
            selection: filed.selection.clone(),
            aiecc_flags: filed.aiecc_flags.clone(),
            ..Design::new(filed.name.clone(), Origin::Text(filed.source()))
        })
    }
}

impl FiledKernel {
    fn restore(&self, folder: &WorkFolder) -> Result<Kernel> {
        let mut kernel = Kernel {
            object: self.object.clone(),
            prefix: self.prefix.clone(),
            renames: self.renames.clone(),
            ..Kernel::new(&self.path).flags(&self.flags)
        };
        let is_there = |text: &str| Source::read(&kernel.path).is_ok_and(|it| it.text() == text);
        if let Some(text) = self.text.as_deref().filter(|it| !is_there(it)) {
            let beside = format!("-iquote{}", kernel.path.with_file_name("").display());
            let name = format!("kernels/{}/{}", Digest::of(text), kernel.name());
            kernel.path = folder.path().join(&name);
            if !kernel.path.exists() {
                folder.write(name, text)?;
            }
            kernel.options.flags.insert(0, beside);
        }
        Ok(kernel)
    }
}
