//! Calls into C++ without a C++ compiler: exceptions, and the few types of libstdc++ that XRT takes.
//!
//! All of it is fixed by the Itanium C++ ABI and libstdc++'s own, on which every compiled host of
//! XRT relies too.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};

use libloading::Library;
use nix::errno::Errno;

/// An argument or a result that travels in an integer register. A narrow result has only its low bits.
pub(super) type Word = usize;

/// How a reference is passed.
pub(super) fn address<T>(value: &T) -> Word {
    ptr::from_ref(value).expose_provenance()
}

/// A function or an object of a library that is never unloaded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Symbol(Word);

impl Symbol {
    /// Looks in the library and in those that it needs. The error is the name.
    pub fn find(library: &'static Library, name: &'static str) -> Result<Self, &'static str> {
        // SAFETY: only the address is taken.
        let found = unsafe { library.get::<*mut c_void>(name) };
        found.map_or(Err(name), |it| Ok(Self(it.expose_provenance())))
    }
}

/// What a function threw.
#[derive(Debug)]
pub(super) struct Exception {
    pub what: String,
    /// The code of a `std::system_error`.
    pub errno: Option<Errno>,
}

// The unwinder reads these through the tables of `catching`.
static PERSONALITY: AtomicUsize = AtomicUsize::new(0);
static SYSTEM_ERROR_TYPE: AtomicUsize = AtomicUsize::new(0);
static EXCEPTION_TYPE: AtomicUsize = AtomicUsize::new(0);

/// The parts of libstdc++ that calls need.
#[derive(Debug)]
pub(super) struct Cxx {
    begin_catch: Symbol,
    end_catch: Symbol,
    insert_node: Symbol,
}

impl Cxx {
    pub fn of(library: &'static Library) -> Result<Self, &'static str> {
        let find = |name| Symbol::find(library, name);
        PERSONALITY.store(find("__gxx_personality_v0")?.0, Ordering::Release);
        SYSTEM_ERROR_TYPE.store(find("_ZTISt12system_error")?.0, Ordering::Release);
        EXCEPTION_TYPE.store(find("_ZTISt9exception")?.0, Ordering::Release);
        Ok(Self {
            begin_catch: find("__cxa_begin_catch")?,
            end_catch: find("__cxa_end_catch")?,
            insert_node: find("_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_")?,
        })
    }

    /// Calls a function, and catches whatever it throws before that reaches a frame of Rust's.
    ///
    /// # Safety
    /// These must be its arguments, of which there are at most six: first the place for a result of
    /// a class, if it has one, then `this`, then those that it declares.
    pub unsafe fn call(&self, function: Symbol, arguments: &[Word]) -> Result<Word, Exception> {
        let mut registers = [0; 6];
        registers[..arguments.len()].copy_from_slice(arguments);
        // SAFETY: the caller's, and `Self::of` has filled the tables in.
        let Outcome { value, clause } = unsafe { catching(function.0, &registers) };
        if clause == RETURNED {
            return Ok(value);
        }
        // SAFETY: `value` is an exception that a clause took. Between these two calls, the thrown
        // object lives, as that clause's type.
        unsafe {
            let thrown = catching(self.begin_catch.0, &[value, 0, 0, 0, 0, 0]).value;
            let exception = Exception::read(ptr::with_exposed_provenance(thrown), clause);
            catching(self.end_catch.0, &[0; 6]);
            Err(exception)
        }
    }

    /// Lends `user` a `const std::map<std::string, uint32_t>&`. The keys must be in order.
    pub fn with_map<T>(&self, entries: &[(&str, u32)], user: impl FnOnce(Word) -> T) -> T {
        debug_assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
        let node = |&(key, value)| MapNode {
            links: [0; 4],
            key: StdString::new(key),
            value,
        };
        let mut nodes: Vec<_> = entries.iter().map(node).collect();
        let mut map = Map {
            comparator: 0,
            header: [0; 4],
            len: nodes.len(),
        };
        let this = &raw mut map;
        // SAFETY: the pointers are to `map` and `nodes`, which nothing else uses. Each node goes to
        // the right of the greatest so far, and the first to the left of the header.
        unsafe {
            let header = (&raw mut (*this).header).expose_provenance();
            (*this).header = [0, 0, header, header];
            let mut parent = header;
            for index in 0..nodes.len() {
                let node = nodes.as_mut_ptr().add(index).expose_provenance();
                let arguments = [Word::from(index == 0), node, parent, header, 0, 0];
                catching(self.insert_node.0, &arguments);
                parent = node;
            }
        }
        user(this.expose_provenance())
    }
}

/// A `std::system_error`. Any `std::exception` begins as it does.
#[repr(C)]
struct Thrown {
    methods: *const ExceptionMethods,
    message: Word,
    code: i32,
}

#[repr(C)]
struct ExceptionMethods {
    destructors: [Word; 2],
    what: unsafe extern "C" fn(*const Thrown) -> *const c_char,
}

impl Exception {
    /// Whether a signal has ended a call, which XRT does not make again by itself.
    pub fn is_interruption(&self) -> bool {
        self.errno == Some(Errno::EINTR)
    }

    /// # Safety
    /// `thrown` must be an object of the type that `clause` catches.
    unsafe fn read(thrown: *const Thrown, clause: Word) -> Self {
        if clause != SYSTEM_ERROR && clause != EXCEPTION {
            let what = "an exception of an unknown type".into();
            return Self { what, errno: None };
        }
        // SAFETY: the caller's. `what` does not throw, and its text lives as long as the object.
        unsafe {
            let what = CStr::from_ptr(((*(*thrown).methods).what)(thrown));
            Self {
                what: what.to_string_lossy().trim().into(),
                errno: (clause == SYSTEM_ERROR).then(|| Errno::from_raw((*thrown).code)),
            }
        }
    }
}

/// A function's result, or else its exception and the number of the clause that took it.
#[repr(C)]
struct Outcome {
    value: Word,
    clause: Word,
}

const RETURNED: Word = 0;
const SYSTEM_ERROR: Word = 1;
const EXCEPTION: Word = 2;

/// What a compiler makes of this:
///
/// ```text
/// try { return {function(arguments...), RETURNED}; }
/// catch (std::system_error&) {…} catch (std::exception&) {…} catch (...) {…}
/// ```
///
/// The unwinder hands a clause its exception and number in the registers of an [`Outcome`], so the
/// clauses need no code.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn catching(function: Word, arguments: &[Word; 6]) -> Outcome {
    std::arch::naked_asm!(
        ".hidden {personality}, {system_error}, {exception}",
        "2: .cfi_startproc",
        ".cfi_personality {indirect}, {personality}",
        ".cfi_lsda {relative}, .Lnpu_build_catch_table",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "mov r10, rdi",
        "mov r11, rsi",
        "mov rdi, [r11]",
        "mov rsi, [r11 + 8]",
        "mov rdx, [r11 + 16]",
        "mov rcx, [r11 + 24]",
        "mov r8, [r11 + 32]",
        "mov r9, [r11 + 40]",
        "call r10",
        "xor edx, edx",
        "3: pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        //
        ".pushsection .gcc_except_table.npu_build_catch, \"a\", @progbits",
        ".balign 4",
        ".Lnpu_build_catch_table:",
        // Places count from the function's start. The types end at 5.
        ".byte 0xff, {indirect}, 5f - 4f",
        // One range of code, in four one-byte numbers: all before 3 lands there, with the first action.
        "4: .byte 1, 4",
        ".byte 0, 3b - 2b, 3b - 2b, 1",
        // The actions, each a clause's number and the distance to the next.
        ".byte 1, 1, 2, 1, 3, 0",
        // The clauses' types, last first. Zero takes anything.
        ".balign 4",
        ".long 0, {exception} - ., {system_error} - .",
        "5: .popsection",
        personality = sym PERSONALITY,
        system_error = sym SYSTEM_ERROR_TYPE,
        exception = sym EXCEPTION_TYPE,
        // DWARF's encodings of a pointer: by a 32-bit distance to it, or to a word that holds it.
        relative = const 0x1b,
        indirect = const 0x9b,
    )
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn catching(_function: Word, _arguments: &[Word; 6]) -> Outcome {
    unreachable!("only x86-64 machines have these NPUs")
}

/// A `const std::string`, whose text Rust owns.
#[repr(C)]
pub(super) struct StdString {
    text: *mut c_char,
    len: usize,
    capacity: [usize; 2],
}

impl StdString {
    /// It ends at a zero byte, if `text` has one.
    pub fn new(text: &str) -> Self {
        let text = text.split('\0').next().unwrap_or_default();
        Self {
            text: CString::new(text).unwrap_or_default().into_raw(),
            len: text.len(),
            capacity: [text.len(), 0],
        }
    }
}

impl Drop for StdString {
    fn drop(&mut self) {
        // SAFETY: it came from `into_raw`, and C++ has only read it.
        drop(unsafe { CString::from_raw(self.text) });
    }
}

/// A node's colour, its parent and its children. The header has the root, the least and the greatest.
type Links = [Word; 4];

#[repr(C)]
struct Map {
    comparator: Word,
    header: Links,
    len: usize,
}

#[repr(C)]
struct MapNode {
    links: Links,
    key: StdString,
    value: u32,
}

/// A `std::shared_ptr`, which is all that an object of XRT's classes holds.
#[derive(Debug)]
#[repr(C)]
pub(super) struct SharedPtr {
    object: *mut c_void,
    counts: *mut Counts,
}

#[repr(C)]
struct Counts {
    methods: *const CountsMethods,
    strong: AtomicI32,
    /// The strong ones together count as one.
    weak: AtomicI32,
}

#[repr(C)]
struct CountsMethods {
    destructors: [Word; 2],
    drop_object: unsafe extern "C" fn(*mut Counts),
    drop_counts: unsafe extern "C" fn(*mut Counts),
}

// SAFETY: the counts are atomic, and only unsafe code reaches the object.
unsafe impl Send for SharedPtr {}
// SAFETY: as above.
unsafe impl Sync for SharedPtr {}

impl SharedPtr {
    /// Calls a constructor, or a function that returns such an object.
    ///
    /// # Safety
    /// As for [`Cxx::call`], with the object's place left out of `arguments`.
    pub unsafe fn make(cxx: &Cxx, function: Symbol, arguments: &[Word]) -> Result<Self, Exception> {
        // A constructor that throws has dropped its members already.
        let mut made = std::mem::ManuallyDrop::new(Self {
            object: null_mut(),
            counts: null_mut(),
        });
        let mut all = [(&raw mut *made).expose_provenance(); 6];
        all[1..=arguments.len()].copy_from_slice(arguments);
        // SAFETY: the caller's.
        unsafe { cxx.call(function, &all[..=arguments.len()]) }?;
        Ok(std::mem::ManuallyDrop::into_inner(made))
    }
}

impl Drop for SharedPtr {
    /// XRT exports no destructor for some of its classes, since this is inline in their header.
    fn drop(&mut self) {
        let counts = self.counts;
        let is_last = |count: &AtomicI32| count.fetch_sub(1, Ordering::AcqRel) == 1;
        // SAFETY: `self` owns one strong count. Neither method throws.
        unsafe {
            if !counts.is_null() && is_last(&(*counts).strong) {
                ((*(*counts).methods).drop_object)(counts);
                if is_last(&(*counts).weak) {
                    ((*(*counts).methods).drop_counts)(counts);
                }
            }
        }
    }
}
