use super::Respelling;

/// The text after the rule for `line`, with short names and no spare spaces.
fn respelled(text: &str, line: usize) -> Option<String> {
    let respelling = Respelling::new(text).at_line(line)?;
    assert_eq!(
        respelling.text().matches('\n').count(),
        text.matches('\n').count()
    );
    let words: Vec<_> = respelling.text().split_whitespace().collect();
    Some(words.join(" ").replace("%respelled0_", "%r"))
}

#[test]
fn each_rule_gives_the_other_spelling() {
    const CONSTANT: &str = "%c = arith.constant -1 : i32";
    let cases = [
        (
            "AIE.objectFifo @f(%a) : !AIE.objectFifo<T>",
            "aie.objectfifo @f(%a) : !aie.objectfifo<T>",
        ),
        ("AIE.shimDMA(%t) { }", "aie.shim_dma(%t) { }"),
        ("AIE.dmaBdPacket(0, 1)", "aie.dma_bd_packet(0, 1)"),
        ("aie.putStream(%a, %b)", "aie.put_stream(%a, %b)"),
        ("aie.device(npu1_4col) { }", "aie.device(npu1) { }"),
        ("aiex.runtime_sequence() { }", "aie.runtime_sequence() { }"),
        ("aie.runtime_sequence() { }", "aiex.runtime_sequence() { }"),
        (
            "func.func @s() { aiex.npu.x\n return }",
            "aie.runtime_sequence @s() { aiex.npu.x }",
        ),
        (
            "aiex.npu.dma_memcpy_nd(0, 0, %a[0, 0, 0, 4][1, 1, 2, 8][0, 0, 16]) {id = 1 : i32} : memref<64xi32>",
            "aiex.npu.dma_memcpy_nd( %a[0, 0, 0, 4][1, 1, 2, 8][0, 0, 16, 1]) {id = 1 : i64} : memref<64xi32>",
        ),
        (
            "aie.dma_bd(%b : memref<9xi8>, 1, // why\n 8, [<size = 4, stride = 2>, <stride = 1, size = 2>])",
            "aie.dma_bd(%b : memref<9xi8> offset = 1 len = 8 sizes = [4, 2] strides = [2, 1] )",
        ),
        (
            "aie.dma_bd(%b : memref<8xi8> sizes = [8] strides = [1]) {bd_id = 1}",
            "aie.dma_bd(%b : memref<8xi8> , 0, 8, [<size = 8, stride = 1>]) {bd_id = 1}",
        ),
        (
            "aie.use_lock(%l, Release, 2)",
            "%r1 = arith.constant 2 : i32 aie.use_lock(%l, Release, %r1)",
        ),
        (
            "aie.use_lock(%l, Release, %c)",
            "aie.use_lock(%l, Release, -1)",
        ),
        (
            "aiex.npu.rtp_write(@b, 3, 5)",
            "%r1 = arith.constant 5 : i32 aiex.npu.rtp_write(@b, 3, %r1) : i32",
        ),
        (
            "aiex.npu.rtp_write(@b, 3, %c) : i32",
            "aiex.npu.rtp_write(@b, 3, -1)",
        ),
        (
            "aiex.npu.write32 {value = 2 : ui32, row = 0 : i32, address = 0x10 : ui32}",
            "%r1 = arith.constant 16 : i32 %r2 = arith.constant 2 : i32 \
             aiex.npu.write32(%r1, %r2) {row = 0 : i32} : i32, i32",
        ),
        (
            "aiex.npu.write32(%c, %c) {row = 0 : i32} : i32, i32",
            "aiex.npu.write32 {address = 4294967295 : ui32, value = 4294967295 : ui32, row = 0 : i32}",
        ),
        (
            "memref.global @x : T aie.shim_dma_allocation @x(MM2S, 1, 2) %t = aie.tile(2, 0)",
            "%t = aie.tile(2, 0) aie.shim_dma_allocation @x(%t, MM2S, 1)",
        ),
    ];
    for (given, expected) in cases {
        let text = respelled(&format!("{CONSTANT}\n{given}"), 2);
        assert_eq!(text, Some(format!("{CONSTANT} {expected}")));
    }
}

#[test]
fn what_would_change_its_meaning_is_left() {
    for text in [
        "aie.dma_bd(%b : memref<8xi8> len = %known_at_run_time)",
        "a.region { %c = arith.constant 1 : i32 } aie.use_lock(%l, Release, %c)",
        "aiex.npu.dma_memcpy_nd(0, 0, %a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0]) {id = 0} : memref<32xi8>",
        "aiex.npu.dma_memcpy_nd(0, 0, %a[0, 0, 1, 0][1, 1, 1, 8][0, 0, 0]) {id = 0} : memref<32xi32>",
        "%a, %b = aie.objectfifo.acquire @f(Consume, 3) : T, T",
        "aie.device(npu2) { }",
    ] {
        assert_eq!(respelled(text, 1), None, "{text}");
    }
}

#[test]
fn an_access_is_replaced_only_where_its_name_is_in_scope() {
    let text = "a.core { %s = aie.objectfifo.acquire @f(Consume, 2) : !aie.objectfifosubview<T>
                  %x = aie.objectfifo.subview.access %s[1] : !aie.objectfifosubview<T> -> T
                  a.loop { a.use(%x, %xx) } }
                a.core { %x = a.other a.use(%x) }";
    let expected = "a.core { %s:2 = aie.objectfifo.acquire @f(Consume, 2) : T, T \
                    a.loop { a.use(%s#1, %xx) } } a.core { %x = a.other a.use(%x) }";
    assert_eq!(respelled(text, 1).unwrap(), expected);
}

#[test]
fn every_way_of_naming_acquired_objects_gets_an_access() {
    let text = "%a, %b:2 = aie.objectfifo.acquire @f(Consume, 3) : T, T, T a.use(%b#1, %a, %b#0)";
    let text = respelled(text, 1)
        .unwrap()
        .replace("!aie.objectfifosubview<T>", "S");
    let access = |at: u8| {
        format!(
            "%r{} = aie.objectfifo.subview.access %r1[{at}] : S -> T",
            at + 2
        )
    };
    let accesses = [0, 1, 2].map(access).join(" ");
    let expected =
        format!("%r1 = aie.objectfifo.acquire @f(Consume, 3) : S {accesses} a.use(%r4, %r2, %r3)");
    assert_eq!(text, expected);
}

#[test]
fn a_rule_is_never_taken_back() {
    let once = Respelling::new("aiex.runtime_sequence() {}").at_line(1);
    assert!(once.unwrap().at_line(1).is_none());
}

#[test]
fn a_links_slices_lie_one_after_another() {
    let fifos = [
        ("all", "2x8xi32"),
        ("a", "4xi32"),
        ("b", "12xi32"),
        ("odd", "4xi8"),
    ]
    .map(|(name, ty)| format!("aie.objectfifo @{name}(%t) : !aie.objectfifo<memref<{ty}>>\n"))
    .concat();
    let offsets = |link: &str| {
        let text = respelled(&format!("{fifos}aie.objectfifo.link {link} ()"), 5)?;
        Some(text.rsplit_once(link)?.1.trim().to_owned())
    };
    assert_eq!(offsets("[@all] -> [@a]").unwrap(), "([] [])");
    assert_eq!(offsets("[@all] -> [@a, @b]").unwrap(), "([] [0, 4])");
    assert_eq!(offsets("[@b, @a] -> [@all]").unwrap(), "([0, 12] [])");
    assert_eq!(offsets("[@all] -> [@odd, @b]"), None);
}
