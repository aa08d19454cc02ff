//! XRT's C++ classes, as Rust types. Its C API has no contexts, run lists or ELFs.

#![allow(unsafe_code)]

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;

use super::cxx::{Exception, SharedPtr, StdString, Symbol, Word, address};
use super::library::Functions;

pub(super) type Result<T> = std::result::Result<T, Exception>;

/// The kinds of memory: for arguments, for commands and control packets, and in the NPU's heap.
pub(super) const HOST_ONLY: u32 = 1 << 29;
pub(super) const EXECBUF: u32 = 1 << 31;
pub(super) const CACHEABLE: u32 = 1 << 24;
/// As a duration.
const FOR_EVER: i64 = 0;
/// `hw_context::access_mode::shared`.
const SHARED: Word = 1;
/// The words of a packet that name its control code, and then tell how it ended.
const PACKET_WORDS: usize = 9;

/// An object of any class. Each call below passes what the function's mangled name spells.
#[derive(Debug)]
struct Object {
    xrt: &'static Functions,
    pointer: SharedPtr,
}

impl Object {
    /// # Safety
    /// As for [`SharedPtr::make`].
    unsafe fn new(xrt: &'static Functions, function: Symbol, arguments: &[Word]) -> Result<Self> {
        loop {
            // SAFETY: the caller's.
            match unsafe { SharedPtr::make(&xrt.cxx, function, arguments) } {
                Err(cause) if cause.is_interruption() => {}
                made => return made.map(|pointer| Self { xrt, pointer }),
            }
        }
    }

    fn this(&self) -> Word {
        address(&self.pointer)
    }

    /// Calls a constructor or a method that takes `self` first, and gives a new object.
    ///
    /// # Safety
    /// `others` must be its other arguments.
    unsafe fn derive(&self, function: Symbol, others: &[Word]) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe { Self::new(self.xrt, function, &self.before(others)[..=others.len()]) }
    }

    /// # Safety
    /// It must be a method of this class, with these arguments.
    unsafe fn call(&self, method: Symbol, arguments: &[Word]) -> Result<Word> {
        // SAFETY: the caller's.
        unsafe { self.xrt.cxx.call(method, &self.before(arguments)) }
    }

    fn before(&self, others: &[Word]) -> [Word; 4] {
        let mut all = [self.this(); 4];
        all[1..=others.len()].copy_from_slice(others);
        all
    }
}

#[derive(Debug)]
pub(super) struct Device(Object);

impl Device {
    pub fn open(xrt: &'static Functions, pci_address: &str) -> Result<Self> {
        let name = StdString::new(pci_address);
        // SAFETY: it takes a string.
        unsafe { Object::new(xrt, xrt.device, &[address(&name)]) }.map(Self)
    }

    pub fn allocate(&self, bytes: usize, flags: u32, group: u32) -> Result<Bo> {
        let arguments = [bytes, flags as Word, group as Word];
        // SAFETY: it takes these three numbers.
        unsafe { self.0.derive(self.0.xrt.bo, &arguments) }.map(Bo)
    }

    pub fn import(&self, dma_buf: BorrowedFd<'_>) -> Result<Bo> {
        // SAFETY: it takes a descriptor, which it does not keep.
        unsafe {
            self.0
                .derive(self.0.xrt.bo_import, &[dma_buf.as_raw_fd() as Word])
        }
        .map(Bo)
    }

    /// XRT keeps the xclbin, under its UUID, for as long as the device is open.
    ///
    /// # Safety
    /// XRT does not check the file's bounds, so it must be an xclbin that has been parsed.
    pub unsafe fn xclbin_context(&self, file: &[u8], hints: &[(&str, u32)]) -> Result<HwContext> {
        let (xrt, mut uuid) = (self.0.xrt, [0_u8; 16]);
        let uuid = uuid.as_mut_ptr().expose_provenance();
        // SAFETY: the first copies the file, and the second returns the UUID, which the third takes.
        unsafe {
            let xclbin = Object::new(xrt, xrt.xclbin, &[file.as_ptr().expose_provenance()])?;
            (xrt.cxx).call(xrt.register_xclbin, &[uuid, self.0.this(), xclbin.this()])?;
            let create = |hints| self.0.derive(xrt.xclbin_context, &[uuid, hints]);
            xrt.cxx.with_map(hints, create).map(HwContext)
        }
    }

    /// # Safety
    /// XRT trusts the file, so it must be a sound full ELF.
    pub unsafe fn elf_context(&self, file: &[u8], hints: &[(&str, u32)]) -> Result<HwContext> {
        let (xrt, bytes) = (self.0.xrt, file.as_ptr().expose_provenance());
        // SAFETY: the first copies that many bytes, and the second takes an ELF, a map and a mode.
        unsafe {
            let elf = Object::new(xrt, xrt.elf, &[bytes, file.len()])?;
            let create = |hints| self.0.derive(xrt.elf_context, &[elf.this(), hints, SHARED]);
            xrt.cxx.with_map(hints, create).map(HwContext)
        }
    }
}

/// A buffer object.
#[derive(Debug)]
pub(super) struct Bo(Object);

impl Bo {
    pub fn part(&self, bytes: &Range<usize>) -> Result<Self> {
        // SAFETY: it takes a size and an offset, which it checks.
        unsafe {
            self.0
                .derive(self.0.xrt.bo_part, &[bytes.len(), bytes.start])
        }
        .map(Self)
    }

    /// The NPU's address for it.
    pub fn address(&self) -> Result<u64> {
        // SAFETY: it takes no argument.
        unsafe { self.0.call(self.0.xrt.bo_address, &[]) }.map(|it| it as u64)
    }

    /// Its bytes, which stay mapped while it lives.
    pub fn map(&self) -> Result<NonNull<[u8]>> {
        let xrt = self.0.xrt;
        // SAFETY: neither takes an argument.
        let (start, len) = unsafe {
            (
                self.0.call(xrt.bo_map, &[])?,
                self.0.call(xrt.bo_size, &[])?,
            )
        };
        let start = NonNull::new(ptr::with_exposed_provenance_mut(start));
        let start = start.expect("XRT maps a buffer, or throws");
        Ok(NonNull::slice_from_raw_parts(start, len))
    }

    /// # Safety
    /// No other thread may be exporting it.
    pub unsafe fn export(&self) -> Result<BorrowedFd<'_>> {
        // SAFETY: it returns a descriptor, which the buffer keeps open.
        unsafe {
            Ok(BorrowedFd::borrow_raw(
                self.0.call(self.0.xrt.bo_export, &[])? as i32,
            ))
        }
    }
}

#[derive(Debug)]
pub(super) struct HwContext(Object);

impl HwContext {
    /// A kernel of its xclbin, which takes its control code as an argument.
    pub fn xclbin_kernel(&self, name: &str) -> Result<Kernel> {
        let name = StdString::new(name);
        // SAFETY: it takes a string.
        unsafe { self.0.derive(self.0.xrt.xclbin_kernel, &[address(&name)]) }.map(Kernel)
    }

    /// A kernel of its full ELF.
    pub fn elf_kernel(&self, name: &str) -> Result<Kernel> {
        let name = StdString::new(name);
        // SAFETY: it takes a string.
        unsafe { self.0.derive(self.0.xrt.elf_kernel, &[address(&name)]) }.map(Kernel)
    }

    pub fn list<'a>(&self, runs: impl Iterator<Item = &'a Run>) -> Result<RunList> {
        let xrt = self.0.xrt;
        // SAFETY: the first takes the context alone, and the second a run, which it shares.
        unsafe {
            let list = self.0.derive(xrt.list, &[])?;
            for run in runs {
                list.call(xrt.list_add, &[run.object.this()])?;
            }
            Ok(RunList(list))
        }
    }
}

#[derive(Debug)]
pub(super) struct Kernel(Object);

impl Kernel {
    /// Where an xclbin wants this argument's memory. The low half is the bank.
    pub fn group(&self, argument: usize) -> Result<u32> {
        // SAFETY: it takes an index, which it checks.
        unsafe { self.0.call(self.0.xrt.group_id, &[argument]) }.map(|it| it as u32)
    }

    pub fn new_run(&self) -> Result<Run> {
        let xrt = self.0.xrt;
        // SAFETY: neither takes an argument.
        unsafe {
            let object = self.0.derive(xrt.run, &[])?;
            let packet = object.call(xrt.run_packet, &[])?;
            Ok(Run { object, packet })
        }
    }
}

/// A command with its arguments. XRT ends the process if one is dropped in flight.
#[derive(Debug)]
pub(super) struct Run {
    object: Object,
    packet: Word,
}

impl Run {
    pub fn set_scalar(&mut self, argument: usize, bytes: &[u8]) -> Result<()> {
        let arguments = [argument, bytes.as_ptr().expose_provenance(), bytes.len()];
        // SAFETY: it checks the index, and copies at most that many bytes.
        unsafe { self.object.call(self.object.xrt.run_set_scalar, &arguments) }.map(drop)
    }

    /// The run keeps only the buffer's address and handle.
    ///
    /// # Safety
    /// If the kernel is an xclbin's, that must connect the argument to a bank.
    pub unsafe fn set_buffer(&mut self, argument: usize, buffer: &Bo) -> Result<()> {
        let arguments = [argument, buffer.0.this()];
        // SAFETY: the caller's.
        unsafe { self.object.call(self.object.xrt.run_set_buffer, &arguments) }.map(drop)
    }

    /// The start of its packet. Atomic, because the driver writes to it too.
    pub fn packet(&self) -> &[AtomicU32; PACKET_WORDS] {
        // SAFETY: the run keeps a page for its packet.
        unsafe { &*ptr::with_exposed_provenance(self.packet) }
    }

    /// # Safety
    /// Its buffers must suit its code, and live until it has ended.
    pub unsafe fn start(&mut self) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.object.call(self.object.xrt.run_start, &[]) }.map(drop)
    }

    pub fn wait(&mut self) -> Result<()> {
        // SAFETY: it takes a duration.
        unsafe {
            self.object
                .call(self.object.xrt.run_wait, &[address(&FOR_EVER)])
        }
        .map(drop)
    }

    /// Its packet's state. If that is final, XRT no longer takes the run to be in flight.
    pub fn state(&mut self) -> Result<u32> {
        // SAFETY: it takes no argument.
        unsafe { self.object.call(self.object.xrt.run_state, &[]) }.map(|it| it as u32)
    }
}

/// Runs that go to the driver as a chain.
#[derive(Debug)]
pub(super) struct RunList(Object);

impl RunList {
    /// # Safety
    /// As for [`Run::start`], for each of its runs.
    pub unsafe fn execute(&mut self) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.0.call(self.0.xrt.list_execute, &[]) }.map(drop)
    }

    /// Throws unless it has completed.
    pub fn wait(&mut self) -> Result<()> {
        // SAFETY: it takes a duration.
        unsafe { self.0.call(self.0.xrt.list_wait, &[address(&FOR_EVER)]) }.map(drop)
    }
}
