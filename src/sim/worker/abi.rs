//! Calls a C function whose signature is known only at run time, by the x86-64 System V rules.
//!
//! Integers and floats each fill their own registers in order, and the rest go on the stack. A
//! function ignores what it does not expect, so one type that fills everything can call them all.

#![allow(unsafe_code)]

use crate::design::{Function, Type};
use crate::mlir::Scalar;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
const STACK_WORDS: usize = 26;

/// How one value crosses the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Pointer,
    /// This includes bf16, which is a struct around an integer in the simulator's headers.
    Integer {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
}

impl Class {
    fn of(of: &Type) -> Result<Self, String> {
        Ok(match *of {
            Type::MemRef(_) => Self::Pointer,
            Type::Scalar(Scalar::Int { bits, unsigned }) if (1..=64).contains(&bits) => {
                Self::Integer {
                    bits: bits.into(),
                    signed: !unsigned && bits > 1,
                }
            }
            Type::Scalar(scalar @ (Scalar::Index | Scalar::Bf16)) => Self::Integer {
                bits: scalar.bits(),
                signed: false,
            },
            Type::Scalar(scalar) if scalar.is_float() => Self::Float {
                bits: scalar.bits(),
            },
            _ => return Err(format!("passes `{of}` by value")),
        })
    }

    /// Extends a value to a whole register, as C does.
    fn widen(self, value: u64) -> u64 {
        match self {
            Self::Pointer => value,
            Self::Integer { bits, signed: true } => sign_extend(value, bits),
            Self::Integer { bits, .. } | Self::Float { bits } => value & (u64::MAX >> (64 - bits)),
        }
    }
}

fn sign_extend(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)) as i64 >> (64 - bits)) as u64
}

/// Where a function's arguments go.
#[derive(Clone, Debug)]
pub(super) struct Convention {
    /// Each with its index in a [`Frame`].
    parameters: Vec<(Class, usize)>,
    result: Option<Type>,
}

impl Convention {
    /// Fails with what the function does that cannot be called.
    pub fn of(function: &Function) -> Result<Self, String> {
        let mut integers = 0..INTEGER_REGISTERS;
        let mut floats = integers.end..integers.end + FLOAT_REGISTERS;
        let mut stack = floats.end..floats.end + STACK_WORDS;
        let place = |parameter| {
            let class = Class::of(parameter)?;
            let register = match class {
                Class::Float { .. } => floats.next(),
                _ => integers.next(),
            };
            let most = INTEGER_REGISTERS + STACK_WORDS;
            let index = register.or_else(|| stack.next());
            let index = index.ok_or_else(|| format!("has more than {most} arguments"))?;
            Ok((class, index))
        };
        let parameters: Result<_, String> = function.parameters.iter().map(place).collect();
        function.result.as_ref().map(Class::of).transpose()?;
        Ok(Self {
            parameters: parameters?,
            result: function.result.clone(),
        })
    }

    #[inline]
    pub fn fill(&self, frame: &mut Frame, arguments: impl Iterator<Item = u64>) {
        for (&(class, index), argument) in self.parameters.iter().zip(arguments) {
            frame.0[index] = class.widen(argument);
        }
    }

    pub fn has_result(&self) -> bool {
        self.result.is_some()
    }

    pub fn returns_pointer(&self) -> bool {
        matches!(self.result, Some(Type::MemRef(_)))
    }

    /// The result, as the machine holds it. The upper bits of its register are undefined.
    #[inline]
    pub fn result(&self, registers: Returned) -> u64 {
        let Some(Type::Scalar(scalar)) = self.result else {
            return registers.rax;
        };
        let bits = scalar.bits();
        match scalar {
            Scalar::Bf16 => Class::Float { bits }.widen(registers.rax),
            _ if scalar.is_float() => Class::Float { bits }.widen(registers.xmm0.to_bits()),
            _ => sign_extend(registers.rax, bits),
        }
    }
}

/// The integer registers, the float registers, then the stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame([u64; INTEGER_REGISTERS + FLOAT_REGISTERS + STACK_WORDS]);

/// A struct of this shape is returned in exactly these registers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Returned {
    rax: u64,
    xmm0: f64,
}

/// A struct this large is passed as its bytes on the stack.
#[repr(C)]
struct Stack([u64; STACK_WORDS]);

#[rustfmt::skip]
type AnyFunction = unsafe extern "sysv64" fn(
    u64, u64, u64, u64, u64, u64,
    f64, f64, f64, f64, f64, f64, f64, f64,
    Stack,
) -> Returned;

impl Frame {
    pub const EMPTY: Self = Self([0; _]);

    /// # Safety
    /// `entry` must be the address of a C function, and the process must be one that it may corrupt.
    #[rustfmt::skip]
    pub unsafe fn call(&self, entry: usize) -> Returned {
        let [rdi, rsi, rdx, rcx, r8, r9, x0, x1, x2, x3, x4, x5, x6, x7, stack @ ..] = self.0;
        let xmm = f64::from_bits;
        // SAFETY: the caller's promise, and the rules above.
        unsafe {
            std::mem::transmute::<usize, AnyFunction>(entry)(
                rdi, rsi, rdx, rcx, r8, r9,
                xmm(x0), xmm(x1), xmm(x2), xmm(x3), xmm(x4), xmm(x5), xmm(x6), xmm(x7),
                Stack(stack),
            )
        }
    }
}
