//! Compiles a kernel with the host's compiler, for the simulator and for the checks.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use super::context::{Context, with_absolute_paths};
use super::form::Form;
use super::npu::compile_of;
use super::{Design, Kernel, Step, headers, wrappers};
use crate::cache::{Key, Product, Work};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::read;
use crate::tools::host::{HEADERS_DIGEST, HostCompiler, cpu_features, with_real_paths};

pub(super) fn add_compiler(key: &mut Key, compiler: &HostCompiler, design: &Design) {
    for program in compiler.programs() {
        key.tool("the host's compiler", &program);
    }
    key.list("the compiler's own flags", &compiler.command().arguments)
        .list("the CPU's features", cpu_features())
        .value("the simulator's headers", *HEADERS_DIGEST)
        .value("npu-build", env!("NPU_BUILD_HOST_COMPILER_SOURCES"))
        .value(
            "the instrumentation",
            format!("{:?}", design.instrumentation),
        )
        .local();
}

pub(super) fn compile(
    context: &Context<'_>,
    compiler: &HostCompiler,
    kernel: &Kernel,
) -> Result<Arc<[u8]>> {
    let step = Step::new("Compiling", format!("{} for the simulator", kernel.title()));
    let product = context.run(&step, &object_key(context, compiler, kernel)?, |work| {
        let _slot = context.jobs().take(1);
        make_object(context, compiler, kernel, work)
    })?;
    Ok(product.only_file())
}

/// For the checks, which want only the object's debugging information.
pub(super) fn compile_quietly(
    context: &Context<'_>,
    compiler: &HostCompiler,
    kernel: &Kernel,
) -> Result<Arc<[u8]>> {
    let key = object_key(context, compiler, kernel)?;
    let step = Step::new("Compiling", kernel.title());
    let outcome = key.run(context.log.waiting(&step), |work| {
        wrappers::observe(&key, work);
        make_object(context, compiler, kernel, work).map(with_absolute_paths)
    })?;
    Ok(outcome.product.only_file())
}

fn object_key(context: &Context<'_>, compiler: &HostCompiler, kernel: &Kernel) -> Result<Key> {
    require_source(&kernel.path)?;
    let generation = context.reading.device()?.generation();
    let mut key = context.cache().key("host kernel", &kernel.title());
    kernel.add_to(&mut key);
    key.value("the architecture", generation.facts().architecture);
    add_compiler(&mut key, compiler, context.design);
    Ok(key)
}

fn make_object(
    context: &Context<'_>,
    compiler: &HostCompiler,
    kernel: &Kernel,
    work: &Work<'_>,
) -> Result<Product> {
    work.ignore(compiler.headers_folder()?);
    let (object, list) = (
        work.scratch()?.join("kernel.o"),
        work.scratch()?.join("kernel.d"),
    );
    let compilable = super::pasted::compilable(kernel, work.scratch()?)?;
    let compile = compile_of(&compilable, context.reading.device()?.generation(), false);
    let command = compiler.compiling(&compile, context.design.instrumentation, &object, &list)?;
    let openable = |finding| with_real_paths(finding, context.cache());
    // The headers are observed while the compiler is at work, and again if it then reads others.
    let (arguments, observed) = (&command.arguments, Cell::new(None));
    let compiled = thread::scope(|scope| {
        let observe = || {
            let listed = headers::listed(&list);
            if observed.replace(Some(listed.clone())).as_ref() != Some(&listed) {
                scope.spawn(move || headers::observe(work, listed, arguments, false));
            }
        };
        (compiler.compile(&command, &kernel.path, &observe)).inspect(|_| observe())
    });
    let warnings = compiled.map_err(|error| error.map(openable))?;
    Ok(Product::new(())
        .file("output", read(&object)?)
        .warnings(warnings.into_iter().map(openable)))
}

fn require_source(path: &Path) -> Result<()> {
    if Form::of(path, &read(path)?)?.is_none() {
        return Ok(());
    }
    let message = format!(
        "the simulator cannot run `{}`, which is already compiled",
        path.display()
    );
    Err(Error::new(ErrorKind::Unsupported, message).help("give its C++ or C source"))
}
