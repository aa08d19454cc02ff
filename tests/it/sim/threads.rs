//! Kernels of different cores run on several threads, with the same results and findings.

use crate::common::{Outcome, Sandbox, repository};

/// For the four cores of designs/gemm. A call sleeps, the longer the earlier its core's turn comes.
const KERNEL: &str = r#"#include <stdio.h>
static void nap() {
  const int64_t time[] = {0, (6 - (get_coreid() & 7)) * 200000};
  int64_t nanosleep = 35;
  asm volatile("syscall" : "+a"(nanosleep) : "D"(time), "S"(0) : "rcx", "r11", "memory");
}
static int calls, *kept;
extern "C" void clear(int32_t *c) {
  for (int i = 0; i < 1024; i++) c[i] = calls;
  kept = c;
}
extern "C" void multiply_add(const int8_t *a, const int8_t *b, int32_t *c) {
  nap();
  for (int i = 0; i < 1024; i++) kept[i] = kept[i] * 3 + a[i] * b[1023 - i];
  if (++calls >= 12) {
    LATER;
  }
}
"#;

fn project(later: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("designs/gemm"));
    sandbox.write("gemm.cc", KERNEL.replace("LATER", later));
    sandbox
}

fn run(sandbox: &Sandbox, threads: &str, more: &str) -> Outcome {
    let words = format!("run --backend sim design.mlir gemm.cc -q --out c=c.bin {more}");
    let mut command = sandbox.command(words.split_whitespace());
    Outcome::of(command.env("NPU_BUILD_SIM_THREADS", threads))
}

#[test]
fn slow_calls_run_on_several_threads() {
    // The naps let other threads run, even on a busy machine.
    let sandbox = project(
        r#"static uint64_t first, moved;
        uint64_t thread;
        asm volatile("mov %%fs:0, %0" : "=r"(thread));
        first = first ? first : thread;
        c[0] = moved |= thread != first;
        for (int i = 0; i < 8; i++) nap()"#,
    );
    let changes_threads = |threads| {
        run(&sandbox, threads, "").succeeds();
        let c = sandbox.read_values::<i32>("c.bin");
        // The first element of each core's last tile.
        (0..4).any(|core| c[core * 32 * 96 + 64] == 1)
    };
    assert!(!changes_threads("1"));
    assert!((0..10).any(|_| changes_threads("4")));
    let refusal = run(&sandbox, "0", "").exits(2);
    refusal.mentions(&["NPU_BUILD_SIM_THREADS is `0`"]);
}

#[test]
fn the_number_of_threads_changes_no_byte_and_no_finding() {
    for (later, more, expected) in [
        ("", "--repeat 2", ""),
        ("", "--schedule-seed 7", ""),
        ("c[0] += a[1024 + calls]", "", "gemm.cc:16"),
        ("c[1024 + calls] = 1", "", "gemm.cc:16"),
        ("*(volatile int *)8 = 1", "", "gemm.cc:16"),
        (r#"printf("call %d\n", calls)"#, "", "call 24"),
        ("get_ss()", "", "nothing sends to core (0, 2)"),
        ("for (;;) nap()", "--timeout 1", "multiply_add"),
    ] {
        let sandbox = project(later);
        let [one, others @ ..] = ["1", "2", "4"].map(|threads| {
            let outcome = run(&sandbox, threads, more).mentions(&[expected]);
            let bytes = std::fs::read(sandbox.path("c.bin")).ok();
            // The line of an endless loop is wherever it was stopped.
            let length = outcome
                .stderr
                .find("-->")
                .filter(|_| later.starts_with("for"));
            let said = outcome.stderr[..length.unwrap_or(outcome.stderr.len())].to_owned();
            (outcome.status, said, bytes)
        });
        for other in others {
            assert_eq!((one.0, &one.1), (other.0, &other.1), "{later}");
            assert!(one.2 == other.2, "{later}");
        }
        assert!(!expected.is_empty() || one.0 == Some(0), "{}", one.1);
    }
}
