//! What a check finds must not depend on how much data a design moves.

use npu_build::{Design, Toolchain};

const FOR_EVER: u64 = i64::MAX as u64;

/// A row of cores that pass objects of 64 words from the host back to the host.
#[derive(Clone, Copy)]
struct Pipeline {
    cores: usize,
    /// Those of each core's outer loop, and of the loop within it.
    trips: [u64; 2],
    /// The sequence sends so many times so many objects.
    tasks: u64,
    objects: u64,
    /// How many more objects its last task drains than it sends.
    excess: u64,
    /// Further operations of each core, which may use `%i` and `%j`.
    extra: &'static str,
}

const LARGE: Pipeline = Pipeline {
    cores: 30,
    trips: [FOR_EVER, 1],
    tasks: 1,
    objects: 1 << 24,
    excess: 0,
    extra: "",
};

impl Pipeline {
    fn text(self) -> String {
        let Self {
            cores,
            trips: [outer, inner],
            tasks,
            objects,
            excess,
            extra,
        } = self;
        let object = "memref<64xi32>";
        let mut text = format!(
            "aie.device(npu2) {{\n%shim = aie.tile(0, 0)\nfunc.func private @work({object}, {object}, index)\n"
        );
        let tile = |index| match (1..=cores).contains(&index) {
            true => format!("%t{index}"),
            false => "%shim".into(),
        };
        for index in 0..=cores {
            let [from, to] = [index, index + 1].map(tile);
            text += &format!(
                "aie.objectfifo @f{index}({from}, {{{to}}}, 2 : i32) : !aie.objectfifo<{object}>\n"
            );
        }
        for index in 1..=cores {
            let (before, column, row) = (index - 1, index / 4, 2 + index % 4);
            text += &format!(
                "%t{index} = aie.tile({column}, {row})
                aie.core(%t{index}) {{
                  %zero = arith.constant 0 : index
                  %one = arith.constant 1 : index
                  %outer = arith.constant {outer} : index
                  %inner = arith.constant {inner} : index
                  scf.for %i = %zero to %outer step %one {{
                    scf.for %j = %zero to %inner step %one {{
                      %x = aie.objectfifo.acquire @f{before}(Consume, 1) : {object}
                      %y = aie.objectfifo.acquire @f{index}(Produce, 1) : {object}
                      %place = arith.addi %i, %j : index
                      func.call @work(%x, %y, %place) : ({object}, {object}, index) -> ()
                      aie.objectfifo.release @f{before}(Consume, 1)
                      aie.objectfifo.release @f{index}(Produce, 1)
                      {extra}
                    }}
                  }}
                  aie.end
                }}\n"
            );
        }
        let ty = format!("memref<{}xi32>", (tasks * objects + excess) * 64);
        text += &format!("aie.runtime_sequence(%a : {ty}, %b : {ty}) {{\n");
        for task in 0..tasks {
            let drained = objects + if task + 1 == tasks { excess } else { 0 };
            for (id, buffer, fifo, count) in [(0, "a", 0, objects), (1, "b", cores, drained)] {
                let (offset, length) = (task * objects * 64, count * 64);
                text += &format!(
                    "aiex.npu.dma_memcpy_nd(%{buffer}[0, 0, 0, {offset}][1, 1, 1, {length}][0, 0, 0, 1]) {{id = {id} : i64, metadata = @f{fifo}}} : {ty}\n"
                );
            }
            text += &format!("aiex.npu.dma_wait {{symbol = @f{cores}}}\n");
        }
        text + "}\n}\n"
    }

    /// The first finding must have this code, and say this.
    #[track_caller]
    fn gives(self, expected: Option<(&str, &str)>) {
        let design = Design::from_mlir("design", &self.text()).unwrap();
        let findings = Toolchain::from_env().no_cache().check(&design).unwrap();
        let first = findings
            .diagnostics()
            .iter()
            .find(|it| it.code() != Some("no-kernels"));
        let text = first.map(ToString::to_string).unwrap_or_default();
        assert_eq!(
            first.and_then(|it| it.code()),
            expected.map(|it| it.0),
            "{text}"
        );
        assert!(text.contains(expected.map_or("", |it| it.1)), "{text}");
    }
}

#[test]
fn one_transfer_of_four_gigabytes() {
    LARGE.gives(None);
    let counts = "1073741824 of 1073741888 elements arrived";
    Pipeline { excess: 1, ..LARGE }.gives(Some(("unbalanced-counts", counts)));
}

#[test]
fn thousands_of_small_transfers() {
    let many = Pipeline {
        tasks: 3000,
        objects: 32,
        ..LARGE
    };
    many.gives(None);
    Pipeline { excess: 1, ..many }.gives(Some(("unbalanced-counts", "has released 96000 of")));
}

#[test]
fn nested_loops_end_after_exactly_their_trips() {
    for trips in [[1 << 22, 4], [1 << 12, 1 << 12], [4, 1 << 22]] {
        let exact = Pipeline {
            cores: 2,
            trips,
            ..LARGE
        };
        exact.gives(None);
        let objects = exact.objects + 1;
        Pipeline { objects, ..exact }.gives(Some(("core-ended", "has released 16777216 of")));
    }
}

#[test]
fn a_loop_whose_counter_matters_is_not_skipped() {
    let extra = "%late = arith.constant 9000 : index
        %is_late = arith.cmpi eq, %i, %late : index
        scf.if %is_late { aie.objectfifo.release @f0(Consume, 1) }";
    Pipeline {
        cores: 1,
        extra,
        ..LARGE
    }
    .gives(Some(("over-release", "@f0")));
}
