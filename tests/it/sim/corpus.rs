//! The runnable groups of the corpus, unmodified. Their answers are model-labelled, from reading
//! each design, except those that are stored beside one.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytemuck::Pod;
use npu_build::bf16;

use super::support::{each, floats, integers, pairwise};
use crate::common::Sandbox;
use crate::common::corpus::{Entry, command_line, group};

/// A command line under construction.
struct Case {
    sandbox: Sandbox,
    words: Vec<OsString>,
    insts: Option<PathBuf>,
}

impl Case {
    fn new(words: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self {
            sandbox: Sandbox::new(),
            words: words.into_iter().map(Into::into).collect(),
            insts: None,
        }
    }

    fn of_group(name: &str) -> Self {
        Self {
            insts: group(name, "insts").pop().map(|it| it.path),
            ..Self::new(command_line(name))
        }
    }

    fn flag(mut self, flag: &str) -> Self {
        self.words.push(flag.into());
        self
    }

    fn input<T: Pod>(self, index: usize, values: &[T]) -> Self {
        self.sandbox.write_values(&format!("in{index}"), values);
        self.flag(&format!("--in={index}=in{index}"))
    }

    /// Also executes the group's control code, if it has any.
    #[track_caller]
    fn gives<T: Pod>(self, index: usize, values: &[T]) {
        self.sandbox.write_values("expected", values);
        let case = self.flag(&format!("--expect={index}=expected"));
        let with_insts = case
            .insts
            .iter()
            .map(|it| vec!["--insts".into(), it.into()]);
        for more in with_insts.chain([Vec::new()]) {
            let outcome = case.sandbox.simulate_with(case.words.iter().chain(&more));
            outcome.succeeds().mentions(&["matches expected"]);
        }
    }
}

/// Row-major, with `inner` columns in `a`.
fn product(a: &[i16], b: &[i16], inner: usize) -> Vec<i32> {
    let columns = b.len() / inner;
    let mut c = vec![0; a.len() / inner * columns];
    for (a_row, c_row) in a.chunks(inner).zip(c.chunks_mut(columns)) {
        for (&a, b_row) in a_row.iter().zip(b.chunks(columns)) {
            for column in 0..columns {
                c_row[column] += i32::from(a) * i32::from(b_row[column]);
            }
        }
    }
    c
}

/// Each is a test that is given the case of its group.
macro_rules! groups {
    ($($name:ident($case:ident) $body:block)*) => {$(
        #[test]
        #[ignore = "needs the corpus"]
        fn $name() {
            let $case = Case::of_group(&stringify!($name).replace('_', "-"));
            $body
        }
    )*};
}

groups! {
    run_copy_dma(case) {
        let x: Vec<i32> = integers(1, 4096, 1 << 31);
        case.input(0, &x).gives(2, &x);
    }

    run_transpose(case) {
        let x: Vec<i32> = integers(1, 2048, 1 << 31);
        let transposed: Vec<_> = (0..2048).map(|at| x[at % 64 * 32 + at / 64]).collect();
        case.input(0, &x).gives(2, &transposed);
    }

    run_scale_i16(case) {
        let x: Vec<i16> = integers(1, 4096, 4000);
        case.input(0, &x).input(1, &[-7]).gives(2, &each(&x, |x| x * -7));
    }

    run_reduce_add(case) {
        let x: Vec<i32> = integers(1, 1024, 1 << 20);
        case.input(0, &x).gives(1, &[x.iter().sum::<i32>()]);
    }

    run_mul_bf16(case) {
        let (a, b) = (floats(1, 65_536), floats(2, 65_536));
        let floor = |a: bf16, b: bf16| {
            let exact = (a.to_f32() * b.to_f32()).to_bits();
            let away = exact >> 31 == 1 && exact & 0xffff != 0;
            bf16::from_bits((exact >> 16) as u16 + u16::from(away))
        };
        case.flag("--ulps=0").input(0, &a).input(1, &b).gives(2, &pairwise(&a, &b, floor));
    }

    run_relu_bf16(case) {
        let x = floats(1, 65_536);
        case.flag("--ulps=0").input(0, &x).gives(1, &each(&x, |x| x.max(bf16::ZERO)));
    }

    run_bias_add(case) {
        let x = each(&floats(1, 768 * 2304), bf16::to_f32);
        let biases = each(&floats(2, 2304), bf16::to_f32);
        let sums = pairwise(&x, &biases.repeat(768), |x, bias| x + bias);
        case.input(0, &x).input(1, &biases).gives(2, &sums);
    }

    run_matvec(case) {
        let (a, b) = (integers(1, 288 * 288, 1000), integers(2, 288, 1000));
        case.input(0, &a).input(1, &b).gives(2, &product(&a, &b, 288));
    }

    run_gemm_16core(case) {
        let (a, b) = (integers(1, 512 * 512, 8), integers(2, 512 * 512, 8));
        case.input(0, &a).input(1, &b).gives(2, &each(&product(&a, &b, 512), |it| it as i16));
    }

    run_threshold_rtp(case) {
        let x: Vec<u8> = integers(1, 2_073_600, 256);
        case.input(0, &x).gives(2, &each(&x, |x| if x > 50 { 255_u8 } else { 0 }));
    }

    run_gemm_1core(case) {
        let (a, b) = (integers(1, 256 * 256, 1000), integers(2, 256 * 256, 1000));
        case.input(0, &a).input(1, &b).gives(2, &product(&a, &b, 256));
    }

    run_copy_inline(case) {
        let x: Vec<u8> = integers(1, 16_384, 256);
        case.input(0, &x).gives(1, &x);
    }

    run_two_objects(case) {
        let x: Vec<i32> = integers(1, 64, 1 << 20);
        case.input(0, &x).gives(2, &each(&x, |x| 2 * (x + 1)));
    }

    run_cascade(case) {
        let mut y = [0; 64];
        y[5] = 214;
        case.gives(2, &y);
    }

    run_packet_fanout(case) {
        let x: Vec<i8> = integers(1, 128 * 64, 128);
        let addends = [[12; 64 * 64], [7; 64 * 64]].concat();
        case.input(0, &x).gives(2, &pairwise(&x, &addends, i8::wrapping_add));
    }

    run_pad(case) {
        let x: Vec<i32> = integers(1, 13, 1000);
        case.input(0, &x).gives(1, &[&[42, 42], &x[..], &[42]].concat());
    }

    run_dynamic_count(case) {
        let x: Vec<i32> = integers(1, 256, 1 << 31);
        case.flag("--arg=2=5").input(0, &x).gives(1, &x.repeat(5));
    }

    run_mmul_i8(case) {
        let (a, b): (Vec<i8>, Vec<i8>) = (integers(1, 48 * 32, 128), integers(2, 48 * 64, 128));
        let pairs = a.chunks(32).zip(b.chunks(64));
        let products = pairs.flat_map(|(a, b)| product(&each(a, i16::from), &each(b, i16::from), 8));
        case.input(0, &a).input(1, &b).gives(2, &products.collect::<Vec<_>>());
    }

    run_srs(case) {
        let x: Vec<i32> = integers(1, 48, 1 << 20);
        case.input(0, &x).gives(1, &each(&x, |x| (x >> 4).clamp(-32_768, 32_767) as i16));
    }
}

#[test]
#[ignore = "needs the corpus and its repositories"]
fn the_cases_beside_run_srs_give_their_stored_answers() {
    let checkout = Sandbox::new();
    let folder = check_out_siblings(&group("run-srs", "design")[0], &checkout);
    let mut checked = 0;
    for folder in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        let host = fs::read_to_string(folder.join("test.cpp")).unwrap_or_default();
        let Some(expected) = stored_array(&host, "EXP") else {
            continue;
        };
        println!("{}", folder.display());
        let files = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path());
        let kernels = files.filter(|path| path.extension().is_some_and(|it| it == "cc"));
        let mut case = Case::new([folder.join("aie.mlir")].into_iter().chain(kernels));
        let inputs = ["IN", "INA", "INB"].map(|name| stored_array(&host, name));
        let inputs: Vec<_> = inputs.into_iter().flatten().collect();
        for (index, bytes) in inputs.iter().enumerate() {
            case = case.input(index, bytes);
        }
        case.flag("--ulps=0").gives(inputs.len(), &expected);
        checked += 1;
    }
    assert!(checked > 60, "only {checked} cases were found");
}

/// Extracts the folder above the entry's own.
fn check_out_siblings(entry: &Entry, into: &Sandbox) -> PathBuf {
    let mirrors = std::env::var_os("NPU_BUILD_CORPUS_REPOS").expect("set NPU_BUILD_CORPUS_REPOS");
    let repository = Path::new(&mirrors)
        .join(entry.repo.replace('/', "+"))
        .join("repo");
    let folder = Path::new(&entry.path_in_repo).ancestors().nth(2).unwrap();
    let mut git = Command::new("git");
    git.arg("--git-dir")
        .arg(repository)
        .args(["archive", "-o", "cases.tar"]);
    git.arg(format!("{}:{}", entry.commit, folder.display()));
    for command in [&mut git, Command::new("tar").args(["xf", "cases.tar"])] {
        assert!(
            command
                .current_dir(into.path(""))
                .status()
                .unwrap()
                .success()
        );
    }
    into.path("")
}

/// The bytes of `static const uint16_t NAME[2] = {1, 2};`.
fn stored_array(source: &str, name: &str) -> Option<Vec<u8>> {
    let (before, after) = source.split_once(&format!("_t {name}["))?;
    let bits: usize = before.rsplit_once("int")?.1.parse().ok()?;
    let values = after.split_once('{')?.1.split_once('}')?.0.split(',');
    let values = values.map(str::trim).filter(|it| !it.is_empty());
    let bytes = |it: &str| {
        it.parse::<i64>()
            .unwrap()
            .to_le_bytes()
            .into_iter()
            .take(bits / 8)
    };
    Some(values.flat_map(bytes).collect())
}
