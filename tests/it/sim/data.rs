//! The files of `--in`, `--out` and `--expect`.

use std::io::Write;

use npu_build::bf16;

use super::support::{copy_of, each};
use crate::common::{Outcome, Sandbox, data, repository};

/// A design with no core that copies 1,024 elements of this type.
pub fn copier(element: &str) -> Sandbox {
    let design = std::fs::read_to_string(data("samples/passthrough_npu2/design.mlir")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write(
        "design.mlir",
        design.replace("xi32>", &format!("x{element}>")),
    );
    sandbox
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\0", &length[..], header.as_bytes(), data].concat()
}

pub fn counting<T: From<i16>>() -> Vec<T> {
    (-512..512).map(T::from).collect()
}

#[test]
fn every_format_reads_back_what_it_saved() {
    for element in ["i32", "bf16"] {
        let sandbox = copier(element);
        sandbox
            .simulate("design.mlir --out 0=raw --out 1=y.npy")
            .succeeds();
        sandbox
            .simulate("design.mlir --in 0=y.npy --out 1=y.safetensors")
            .succeeds();
        sandbox.write("misnamed.npy", sandbox.read("y.safetensors"));
        sandbox
            .simulate("design.mlir --in 0=misnamed.npy --out 1=new/again")
            .succeeds();
        assert_eq!(sandbox.read("new/again"), sandbox.read("raw"));
    }
}

#[test]
fn numpys_own_types_are_converted() {
    let sandbox = copier("i32");
    let mut wide = counting::<i64>();
    sandbox.write("x.npy", npy("<i8", "(32, 32)", bytemuck::cast_slice(&wide)));
    sandbox
        .simulate("design.mlir --in 0=x.npy --out 1=y")
        .succeeds();
    assert_eq!(sandbox.read_values::<i32>("y"), counting::<i32>());

    wide[7] = 1 << 32;
    sandbox.write("x.npy", npy("<i8", "(1024,)", bytemuck::cast_slice(&wide)));
    let outcome = sandbox.simulate("design.mlir --in 0=x.npy").exits(1);
    outcome.mentions(&["element 7 of `x.npy`", "does not fit i32"]);
}

#[test]
fn bf16_comes_as_floats_or_as_bits() {
    let sandbox = copier("bf16");
    let rounded = each(&counting(), bf16::from_f32);
    sandbox.write(
        "floats.npy",
        npy("<f4", "(1024,)", bytemuck::cast_slice(&counting::<f32>())),
    );
    for descr in ["<u2", "|V2"] {
        sandbox.write(
            "bits.npy",
            npy(descr, "(1024,)", bytemuck::cast_slice(&rounded)),
        );
        let outcome = sandbox.simulate("design.mlir --in 0=floats.npy --expect 1=bits.npy");
        outcome.succeeds().mentions(&["bits.npy exactly"]);
    }
    let outcome = sandbox.simulate("design.mlir --in 0=bits.npy --expect 1=floats.npy");
    outcome
        .succeeds()
        .mentions(&["floats.npy (rounded to bf16) exactly"]);
}

#[test]
fn one_safetensors_file_holds_several_arguments() {
    let sandbox = copy_of("samples/passthrough_npu1");
    let saved =
        sandbox.simulate("design.mlir --json --out 0=all.safetensors --out 1=all.safetensors");
    let output = saved.succeeds().json()["args"][1]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    let words =
        format!("design.mlir --seed 1 --in 0=all.safetensors:{output} --expect 1=all.safetensors");
    sandbox.simulate(&words).succeeds();
    let outcome = sandbox
        .simulate("design.mlir --in 0=all.safetensors:other")
        .exits(1);
    outcome.mentions(&["no tensor named `other`", &output]);
}

#[test]
fn a_file_that_does_not_fit_is_refused() {
    let sandbox = copier("i32");
    let whole = npy("<i4", "(1024,)", &[0; 4096]);
    let cases: [(&[u8], &[&str]); 5] = [
        (
            &[0; 4000],
            &["`x` holds 4000 bytes", "takes 1024 i32 (4096 bytes)"],
        ),
        (&[0; 4100], &["`x` holds 4100 bytes"]),
        (
            &npy("<f4", "(1024,)", &[0; 4096]),
            &["holds 1024 f32", "raw bytes"],
        ),
        (&whole[..2000], &["shorter than its header says"]),
        (
            &npy("<i4", "(4294967296, 4294967296)", &[]),
            &["impossibly large"],
        ),
    ];
    for (bytes, mentions) in cases {
        sandbox.write("x", bytes);
        sandbox
            .simulate("design.mlir --in 0=x")
            .exits(1)
            .mentions(mentions);
    }
    sandbox
        .simulate("design.mlir --in 0=absent")
        .exits(1)
        .mentions(&["absent", "No such file"]);
    sandbox
        .simulate("design.mlir --in 0=/dev/zero")
        .exits(1)
        .mentions(&["far more"]);
    sandbox
        .simulate("design.mlir --out 1=.")
        .exits(1)
        .mentions(&["cannot write `.`"]);
}

#[test]
fn integers_must_be_equal_whatever_the_tolerance() {
    let sandbox = copier("i32");
    let mut values = counting::<i32>();
    sandbox.write_values("x", &values);
    (values[5], values[900]) = (values[5] + 1, values[900] - 40);
    sandbox.write_values("wrong", &values);
    let outcome =
        sandbox.simulate("design.mlir --in 0=x --expect 1=wrong --atol 50 --out 1=y --json");
    let report = outcome
        .exits(1)
        .mentions(&[
            "in 2 of 1024",
            "[900] is 388, expected 348",
            "--rtol are for floats",
        ])
        .json();
    let comparison = &report["args"][1]["comparisons"][0];
    assert_eq!(report["passed"], false);
    assert_eq!([0, 1].map(|it| &comparison["worst"][it]["index"]), [900, 5]);
    assert_eq!(comparison["mean_error"], 39.0 / 1024.0);
    assert_eq!(sandbox.read("y"), sandbox.read("x"));
}

#[test]
fn floats_take_tolerances() {
    let sandbox = copier("f32");
    let mut values = counting::<f32>();
    sandbox.write_values("x", &values);
    values[612] = f32::from_bits(100_f32.to_bits() + 3);
    sandbox.write_values("near", &values);
    let within = |flag| sandbox.simulate(&format!("design.mlir --in 0=x --expect 1=near {flag}"));
    within("")
        .exits(1)
        .mentions(&["[612] is 100.0", "(3 ULPs)", "--ulps"]);
    within("--rtol 1e-8").exits(1);
    for flag in ["--ulps 3", "--rtol 1e-6", "--atol 0.001"] {
        within(flag)
            .succeeds()
            .mentions(&["within tolerance: 1 of 1024"]);
    }
}

#[test]
fn raw_bytes_under_a_misleading_name_get_a_warning() {
    let sandbox = copier("i32");
    let saved = sandbox
        .simulate("design.mlir --out 0=x.bin --out 1=y.MAT")
        .succeeds();
    assert_eq!(saved.stderr.matches("warning[raw-output]").count(), 1);
    saved.mentions(&["`y.MAT` gets raw bytes"]);
    assert_eq!(sandbox.read("y.MAT"), sandbox.read("x.bin"));
}

#[test]
fn an_argument_has_the_keys_that_inspect_gives_it() {
    let sandbox = copier("i32");
    let inspected = sandbox.run(["inspect", "design.mlir", "--json"]).json();
    let run = sandbox.simulate("design.mlir --json").json();
    for (key, value) in inspected["args"][0].as_object().unwrap() {
        assert_eq!(&run["args"][0][key], value, "{key}");
    }
}

#[test]
fn mixed_up_flags_lose_no_file() {
    let sandbox = copier("i32");
    sandbox.write_values("x", &counting::<i32>());
    for flags in [
        "--in 1=x --out 0=./x",
        "--expect 1=x --out 1=x",
        "--in 0=x --out 1=x",
    ] {
        let outcome = sandbox.simulate(&format!("design.mlir {flags}"));
        outcome.exits(2).mentions(&["would overwrite"]);
    }
    sandbox
        .simulate("design.mlir --in 1=x")
        .succeeds()
        .mentions(&["unread-input"]);
    sandbox
        .simulate("design.mlir --expect 1=x")
        .exits(1)
        .mentions(&["random-input", "was random, so give it first"]);
    assert_eq!(sandbox.read_values::<i32>("x"), counting::<i32>());
}

#[test]
fn an_infinite_error_is_not_reported_as_a_small_one() {
    let sandbox = copier("f32");
    sandbox.write_values("x", &[f32::INFINITY; 1024]);
    sandbox.write_values("y", &[1_f32; 1024]);
    let compare = |flag| sandbox.simulate(&format!("design.mlir --in 0=x --expect 1=y {flag}"));
    compare("")
        .exits(1)
        .mentions(&["1024 of 1024 wrong, 1024 infinite or NaN\n"]);
    let comparison = &compare("--json").json()["args"][1]["comparisons"][0];
    assert!(comparison["max_error"].is_null() && comparison["max_ulps"].is_null());
}

#[test]
fn a_result_that_cannot_be_printed_is_a_failure() {
    let sandbox = copier("i32");
    let mut inspect = sandbox.command(["inspect", "design.mlir", "--json"]);
    let outcome = Outcome::of(inspect.stdout(std::fs::File::create("/dev/full").unwrap()));
    outcome.exits(1).mentions(&["No space left"]);
}

#[test]
fn text_and_npz_read_back_what_they_saved() {
    for element in ["i32", "bf16", "f32"] {
        let sandbox = copier(element);
        sandbox.simulate("design.mlir --out 0=raw").succeeds();
        for file in ["y.csv", "y.tsv", "y.txt", "y.npz"] {
            sandbox
                .simulate(&format!("design.mlir --out 1={file}"))
                .succeeds();
            sandbox
                .simulate(&format!("design.mlir --in 0={file} --out 1=again"))
                .succeeds();
            assert_eq!(
                sandbox.read("again"),
                sandbox.read("raw"),
                "{element} {file}"
            );
        }
    }
}

#[test]
fn text_is_never_taken_for_raw_bytes() {
    let sandbox = copier("i32");
    let values: Vec<i32> = (0..1024).map(|it| 100 + it % 900).collect();
    let text: String = values.iter().map(|it| format!("{it}\n")).collect();
    assert_eq!(text.len(), size_of_val(&*values));
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    sandbox.write("x.txt.gz", packed.finish().unwrap());
    sandbox.write("x.bin", &text);
    sandbox.write("../home/x", &text);
    for file in ["x.bin", "x.txt.gz", "~/x"] {
        sandbox
            .simulate(&format!("design.mlir --in 0={file} --out 1=y"))
            .succeeds();
        assert_eq!(sandbox.read_values::<i32>("y"), values, "{file}");
    }
    sandbox.write("x", text.replacen("102", "1O2", 1));
    sandbox
        .simulate("design.mlir --in 0=x")
        .exits(1)
        .mentions(&["line 3 has `1O2`"]);
    sandbox.write("x", format!("values\n{}", &text[4..]));
    sandbox
        .simulate("design.mlir --in 0=x")
        .exits(1)
        .mentions(&["holds 1023 numbers", "line 1"]);
}

#[test]
fn numpys_own_archive_is_read_and_added_to() {
    let sandbox = copier("i32");
    // From `np.savez_compressed(x=np.arange(-512, 512), other=[1.5])`.
    sandbox.write(
        "all.npz",
        std::fs::read(data("sim/compressed.npz")).unwrap(),
    );
    sandbox.simulate("design.mlir --out 1=all.npz:y").succeeds();
    sandbox
        .simulate("design.mlir --in 0=all.npz:x --out 1=y")
        .succeeds();
    assert_eq!(sandbox.read_values::<i32>("y"), counting::<i32>());
    sandbox
        .simulate("design.mlir --in 0=all.npz")
        .exits(1)
        .mentions(&["it has x, other, y"]);
}

#[test]
fn a_value_that_does_not_fit_is_an_error_or_a_mismatch() {
    let wide = |value: i64| npy("<i8", "(1024,)", bytemuck::cast_slice(&[value; 1024]));
    let sandbox = copier("i8");
    sandbox.write("wrapped.npy", wide(-56));
    sandbox.write("true.npy", wide(200));
    sandbox
        .simulate("design.mlir --in 0=true.npy")
        .exits(1)
        .mentions(&["200, does not fit i8"]);
    let outcome = sandbox.simulate("design.mlir --in 0=wrapped.npy --expect 1=true.npy");
    outcome
        .exits(1)
        .mentions(&["is -56, expected 200", "overflowed"]);

    let sandbox = copier("ui8");
    sandbox.write("x.npy", npy("|i1", "(1024,)", &[0xff; 1024]));
    sandbox
        .simulate("design.mlir --in 0=x.npy")
        .exits(1)
        .mentions(&["-1, does not fit u8"]);

    let sandbox = copier("f16");
    sandbox.write("inf.txt", "inf\n".repeat(1024));
    sandbox.write("large.txt", "1e6\n".repeat(1024));
    sandbox
        .simulate("design.mlir --in 0=large.txt")
        .exits(1)
        .mentions(&["does not fit f16"]);
    let outcome = sandbox.simulate("design.mlir --in 0=inf.txt --expect 1=large.txt");
    outcome.exits(1).mentions(&["is inf, expected 1000000.0"]);
}

#[test]
fn a_safetensors_file_keeps_what_is_not_replaced() {
    let sandbox = copier("i32");
    let header = r#"{"__metadata__":{"by":"me"},
        "onnx::mask:0":{"dtype":"BOOL","shape":[1024],"data_offsets":[0,1024]},
        "small":{"dtype":"F8_E4M3","shape":[1024],"data_offsets":[1024,2048]}}"#;
    let length = (header.len() as u64).to_le_bytes();
    sandbox.write(
        "m.safetensors",
        [&length[..], header.as_bytes(), &[1; 1024], &[2; 1024]].concat(),
    );
    for _ in 0..2 {
        sandbox
            .simulate("design.mlir --out 1=m.safetensors")
            .succeeds();
    }
    assert!(String::from_utf8_lossy(&sandbox.read("m.safetensors")).contains(r#""by":"me""#));
    sandbox
        .simulate("design.mlir --in 0=m.safetensors:onnx::mask:0 --out 1=y")
        .succeeds();
    assert_eq!(sandbox.read_values::<i32>("y"), [1; 1024]);
    sandbox
        .simulate("design.mlir --in 0=m.safetensors:small")
        .exits(1)
        .mentions(&["F8_E4M3"]);

    for name in ["damaged.safetensors", "damaged.npz"] {
        sandbox.write(name, "something else");
        sandbox
            .simulate(&format!("design.mlir --out 1={name}"))
            .exits(1)
            .mentions(&["cannot keep"]);
        assert_eq!(sandbox.read(name), b"something else");
    }
}

#[test]
fn a_mismatch_points_first_to_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("designs/eltwise_mul"));
    sandbox.write_values("a.bin", &vec![bf16::ONE; 65536]);
    let ramp: Vec<_> = (0..65536).map(|it| bf16::from_f32(it as f32)).collect();
    sandbox.write_values("b.bin", &ramp);
    sandbox
        .simulate("design.mlir mul.cc --in a=a.bin --in b=b.bin --expect c=b.bin")
        .succeeds();
    let design = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    let release = "aie.objectfifo.release @b(Consume, 1)";
    sandbox.write("design.mlir", design.replace(release, ""));
    sandbox
        .simulate("design.mlir mul.cc --in a=a.bin --in b=b.bin --expect c=b.bin")
        .exits(1)
        .mentions(&["missing-release", "help: first look at the warning above"]);
}

#[test]
fn a_design_without_its_kernels_points_to_the_manifest_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.run(["new", "demo"]).succeeds();
    let help = "if `demo/npu.toml` lists it";
    sandbox
        .simulate("demo/design.mlir")
        .mentions(&[help])
        .exits(1);
    sandbox.simulate("demo/npu.toml").succeeds();
}
