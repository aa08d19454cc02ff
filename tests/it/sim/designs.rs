//! How each part of a design moves data. No kernel is involved, and the input counts from 0.

use crate::common::Sandbox;

const TILES: &str = "%shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    %near = aie.tile(0, 2)
    %next = aie.tile(0, 3)
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %forever = arith.constant 9223372036854775807 : index";

/// The output of `launches` launches, for a sequence that takes `%x` and `%y`.
fn output_after(
    launches: usize,
    device: &str,
    [sent, received]: [usize; 2],
    sequence: &str,
) -> Vec<i32> {
    let sandbox = Sandbox::new();
    let parameters = format!("%x : memref<{sent}xi32>, %y : memref<{received}xi32>");
    let sequence = format!("aie.runtime_sequence({parameters}) {{\n{sequence}\n}}");
    sandbox.write(
        "design.mlir",
        format!("aie.device(npu2) {{\n{TILES}\n{device}\n{sequence}\n}}"),
    );
    sandbox.write_values("x", &Vec::from_iter(0..sent as i32));
    sandbox
        .simulate(&format!(
            "design.mlir --in x=x --out y=y --repeat {launches}"
        ))
        .succeeds();
    sandbox.read_values("y")
}

fn transfer(buffer: &str, fifo: &str, id: u8, elements: usize) -> String {
    let walk = format!("[0, 0, 0, 0][1, 1, 1, {elements}][0, 0, 0, 1]");
    format!(
        "aiex.npu.dma_memcpy_nd({buffer}{walk}) {{id = {id} : i64, metadata = @{fifo}}} : memref<{elements}xi32>\n"
    )
}

/// Sends on `@in` and receives on `@out`.
fn round_trip([sent, received]: [usize; 2]) -> String {
    transfer("%x", "in", 0, sent)
        + &transfer("%y", "out", 1, received)
        + "aiex.npu.dma_wait {symbol = @out}"
}

fn output(device: &str, sizes: [usize; 2]) -> Vec<i32> {
    output_after(1, device, sizes, &round_trip(sizes))
}

/// `ends` is what stands between the parentheses.
fn fifo(name: &str, ends: &str, attributes: &str, elements: usize) -> String {
    format!(
        "aie.objectfifo @{name}({ends}) {attributes} : !aie.objectfifo<memref<{elements}xi32>>\n"
    )
}

/// A link through the memory tile, whose output has these dimensions and attributes.
fn relay(dimensions: &str, attributes: &str, [arriving, leaving]: [usize; 2]) -> String {
    fifo("in", "%shim, {%memory}, 2 : i32", "", arriving)
        + &fifo(
            "out",
            &format!("%memory {dimensions}, {{%shim}}, 2 : i32"),
            attributes,
            leaving,
        )
        + "aie.objectfifo.link [@in] -> [@out]([] [])\n"
}

fn core(tile: &str, body: &str) -> String {
    format!(
        "aie.core(%{tile}) {{\nscf.for %pass = %zero to %forever step %one {{\n{body}\n}}\naie.end\n}}\n"
    )
}

/// Lines that take one element from a FIFO as `%{fifo}`, and that give `value` to one.
fn take(fifo: &str) -> String {
    format!(
        "%{fifo}_object = aie.objectfifo.acquire @{fifo}(Consume, 1) : memref<1xi32>
         %{fifo} = memref.load %{fifo}_object[%zero] : memref<1xi32>
         aie.objectfifo.release @{fifo}(Consume, 1)\n"
    )
}

fn give(fifo: &str, value: &str) -> String {
    format!(
        "%{fifo}_object = aie.objectfifo.acquire @{fifo}(Produce, 1) : memref<1xi32>
         memref.store {value}, %{fifo}_object[%zero] : memref<1xi32>
         aie.objectfifo.release @{fifo}(Produce, 1)\n"
    )
}

/// Single elements, from the shim to one tile and back from another.
fn in_and_out(first: &str, last: &str) -> String {
    fifo("in", &format!("%shim, {{%{first}}}, 2 : i32"), "", 1)
        + &fifo("out", &format!("%{last}, {{%shim}}, 2 : i32"), "", 1)
}

#[test]
fn dimensions_transpose() {
    let columns = "dimensionsToStream [<size = 3, stride = 1>, <size = 2, stride = 3>]";
    assert_eq!(
        output(&relay(columns, "", [6, 6]), [6, 6]),
        [0, 3, 1, 4, 2, 5]
    );
}

#[test]
fn padding_surrounds_each_object() {
    let padding = "{padDimensions = #aie<bd_pad_layout_array[<const_pad_before = 1, const_pad_after = 2>]>, padValue = 9 : i32}";
    let device = relay(
        "dimensionsToStream [<size = 2, stride = 1>]",
        padding,
        [2, 5],
    );
    assert_eq!(output(&device, [4, 10]), [9, 0, 1, 9, 9, 9, 2, 3, 9, 9]);
}

#[test]
fn each_object_is_repeated_before_the_next() {
    assert_eq!(
        output(&relay("", "{repeat_count = 2 : i32}", [2, 2]), [6, 12]),
        [0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5]
    );
}

#[test]
fn initial_values_are_replayed() {
    let constants = fifo(
        "out",
        "%memory, {%shim}, 2 : i32",
        "{iter_count = 2 : i32}",
        1,
    );
    let device =
        constants.trim_end().to_owned() + " = [dense<7> : memref<1xi32>, dense<8> : memref<1xi32>]";
    let sequence = transfer("%y", "out", 0, 4) + "aiex.npu.dma_wait {symbol = @out}";
    assert_eq!(output_after(1, &device, [1, 4], &sequence), [7, 8, 7, 8]);
}

#[test]
fn a_split_and_a_join_follow_their_offsets() {
    let mut device = fifo("in", "%shim, {%memory}, 2 : i32", "", 2)
        + &fifo("out", "%memory, {%shim}, 2 : i32", "", 2);
    for tile in ["near", "next"] {
        let (to, from) = (format!("to_{tile}"), format!("from_{tile}"));
        device += &fifo(&to, &format!("%memory, {{%{tile}}}, 2 : i32"), "", 1);
        device += &fifo(&from, &format!("%{tile}, {{%memory}}, 2 : i32"), "", 1);
        device += &core(tile, &(take(&to) + &give(&from, &format!("%{to}"))));
    }
    device += "aie.objectfifo.link [@in] -> [@to_near, @to_next]([] [0, 1])
        aie.objectfifo.link [@from_next, @from_near] -> [@out]([0, 1] [])";
    assert_eq!(output(&device, [6, 6]), [1, 0, 3, 2, 5, 4]);
}

#[test]
fn a_broadcast_reaches_both_and_neighbours_share_memory() {
    let device = fifo("in", "%shim, {%near, %next}, 2 : i32", "", 1)
        + &fifo("across", "%near, {%next}, 1 : i32", "", 1)
        + &fifo("out", "%next, {%shim}, 2 : i32", "", 1)
        + &core("near", &(take("in") + &give("across", "%in")))
        + &core(
            "next",
            &(take("in")
                + &take("across")
                + "%square = arith.muli %in, %across : i32\n"
                + &give("out", "%square")),
        );
    assert_eq!(output(&device, [5, 5]), [0, 1, 4, 9, 16]);
}

#[test]
fn a_window_slides_and_is_kept_for_the_next_launch() {
    let body = "%old, %new = aie.objectfifo.acquire @in(Consume, 2) : memref<1xi32>, memref<1xi32>
        %a = memref.load %old[%zero] : memref<1xi32>
        %b = memref.load %new[%zero] : memref<1xi32>
        %sum = arith.addi %a, %b : i32
        aie.objectfifo.release @in(Consume, 1)\n";
    let device =
        in_and_out("near", "near") + &core("near", &(body.to_owned() + &give("out", "%sum")));
    assert_eq!(output(&device, [4, 3]), [1, 3, 5]);
    assert_eq!(
        output_after(2, &device, [4, 3], &round_trip([4, 3])),
        [3, 1, 3]
    );
}

#[test]
fn cores_talk_over_a_stream() {
    let port = "%port = arith.constant 0 : i32\n";
    let device = in_and_out("near", "next")
        + "aie.flow(%near, Core : 0, %next, Core : 0)\n"
        + &core(
            "near",
            &(take("in") + port + "aie.put_stream(%port : i32, %in : i32)"),
        )
        + &core(
            "next",
            &format!(
                "{port}%word = aie.get_stream(%port : i32) : i32\n{}",
                give("out", "%word")
            ),
        );
    assert_eq!(output(&device, [20, 20]), Vec::from_iter(0..20));
}

#[test]
fn a_task_repeats_with_its_iteration() {
    let sequence = "%fill = aiex.dma_configure_task_for @in {
          aie.dma_bd(%x : memref<8xi32>, 1, 2, [<size = 2, stride = 4>, <size = 1, stride = 0>, <size = 1, stride = 0>, <size = 2, stride = 1>])
          aie.end
        } {repeat_count = 2 : i32}
        %drain = aiex.dma_configure_task_for @out {
          aie.dma_bd(%y : memref<6xi32>, 0, 6)
          aie.end
        } {issue_token = true}
        aiex.dma_start_task(%fill)
        aiex.dma_start_task(%drain)
        aiex.dma_await_task(%drain)";
    assert_eq!(
        output_after(1, &relay("", "", [2, 2]), [8, 6], sequence),
        [1, 2, 5, 6, 1, 2]
    );
}

#[test]
fn packets_go_by_their_ids_and_may_keep_their_headers() {
    let flow = |id, channel, attributes| {
        format!(
            "aie.packet_flow({id}) {{\naie.packet_source<%shim, DMA : 0>\naie.packet_dest<%shim, DMA : {channel}>\n}} {attributes}\n"
        )
    };
    let device = flow(1, 0, "") + &flow(2, 1, "{keep_pkt_header = true}");
    let task = |name: &str, channel: &str, buffer: &str, packet: &str| {
        format!(
            "%{name} = aiex.dma_configure_task(%shim, {channel}) {{\naie.dma_bd({buffer}) {packet}\naie.end\n}} {{issue_token = true}}
             aiex.dma_start_task(%{name})\n"
        )
    };
    let packet = |id| format!("{{packet = #aie.packet_info<pkt_type = 0, pkt_id = {id}>}}");
    let sequence = task("plain", "S2MM, 0", "%y : memref<5xi32>, 0, 2", "")
        + &task("headed", "S2MM, 1", "%y : memref<5xi32>, 2, 3", "")
        + &task("first", "MM2S, 0", "%x : memref<4xi32>, 0, 2", &packet(2))
        + &task("second", "MM2S, 0", "%x : memref<4xi32>, 2, 2", &packet(1))
        + "aiex.dma_await_task(%plain)\naiex.dma_await_task(%headed)";
    assert_eq!(output_after(1, &device, [4, 5], &sequence), [2, 3, 2, 0, 1]);
}

#[test]
fn a_barrier_publishes_a_parameter_and_a_reload_starts_afresh() {
    let body = "aie.use_lock(%ready, AcquireGreaterEqual, 1)
        %step = memref.load %state[%zero] : memref<2xi32>
        %old = memref.load %state[%one] : memref<2xi32>
        %new = arith.addi %old, %step : i32
        memref.store %new, %state[%one] : memref<2xi32>\n";
    let device = fifo("out", "%near, {%shim}, 2 : i32", "", 1)
        + "%ready = aie.lock(%near)\n%state = aie.buffer(%near) {sym_name = \"state\"} : memref<2xi32> = dense<100>\n"
        + &core("near", &(body.to_owned() + &give("out", "%new")));
    let sequence = "aiex.npu.rtp_write(@state, 0, 5)\naiex.set_lock(%ready, 1)\n".to_owned()
        + &transfer("%y", "out", 0, 1)
        + "aiex.npu.dma_wait {symbol = @out}";
    assert_eq!(output_after(3, &device, [1, 1], &sequence), [115]);
    let reloading =
        format!("aiex.npu.load_pdi {{device_ref = @main, expand_mode = 1 : i32}}\n{sequence}");
    assert_eq!(output_after(3, &device, [1, 1], &reloading), [105]);
}

/// A task that sends `%x` on `@in` as `descriptor` says, and one that receives `%y` from `@out`.
fn tasks([sent, received]: [usize; 2], descriptor: &str, attributes: &str, starts: &str) -> String {
    format!(
        "%send = aiex.dma_configure_task_for @in {{
           aie.dma_bd(%x : memref<{sent}xi32> {descriptor})
           aie.end
         }} {attributes}
         %receive = aiex.dma_configure_task_for @out {{
           aie.dma_bd(%y : memref<{received}xi32>)
           aie.end
         }} {{issue_token = true}}
         aiex.dma_start_task(%receive)
         {starts}
         aiex.dma_await_task(%receive)"
    )
}

#[test]
fn every_dimension_outside_the_inner_three_steps_between_executions() {
    let walk =
        "offset = 1 len = 2 sizes = [2, 1, 2, 3, 1, 1, 2] strides = [100, 0, 10, 20, 0, 0, 1]";
    let start = "aiex.dma_start_task(%send)";
    let sequence = tasks([153, 48], walk, "{repeat_count = 23 : i32}", start);
    let pass = [0, 20, 40, 10, 30, 50, 100, 120, 140, 110, 130, 150];
    let expected = pass.repeat(2).into_iter().flat_map(|it| [it + 1, it + 2]);
    assert_eq!(
        output_after(2, &relay("", "", [2, 2]), [153, 48], &sequence),
        Vec::from_iter(expected)
    );
}

#[test]
fn a_start_has_its_own_count_and_token() {
    let starts = "aiex.dma_start_task(%send) {repeat_count = 2 : i32, no_token}
        aiex.dma_start_task(%send) repeat %zero : index {no_token}
        aiex.dma_start_task(%send)
        aiex.dma_await_task(%send)";
    let attributes = "{issue_token = true, repeat_count = 1 : i32}";
    let sequence = tasks([2, 12], "", attributes, starts);
    assert_eq!(
        output_after(2, &relay("", "", [2, 2]), [2, 12], &sequence),
        [0, 1].repeat(6)
    );
}

#[test]
fn operands_may_have_types() {
    let values = "%two = arith.constant 2 : i32\n%wide = emitc.cast %two : i32 to i64\n";
    let walk = "offset = %one : index len = %wide : i64 sizes = [%two : i32, 1] strides = [%wide : i64, 1]";
    let sequence = values.to_owned() + &tasks([4, 2], walk, "", "aiex.dma_start_task(%send)");
    assert_eq!(
        output_after(1, &relay("", "", [2, 2]), [4, 2], &sequence),
        [1, 3]
    );
}

#[test]
fn a_flow_with_a_mask_takes_every_id_that_fits() {
    let device = "aie.packet_flow(4, mask = 28) {
          aie.packet_source<%shim, DMA : 0>
          aie.packet_dest<%shim, DMA : 0>
        } via (%memory : South : 0 -> South : 0)
        aie.shim_dma_allocation @in(%shim, MM2S, 0, <pkt_type = 0, pkt_id = 7>)
        aie.shim_dma_allocation @out(%shim, S2MM, 0)";
    assert_eq!(output(device, [3, 3]), [0, 1, 2]);
}

#[test]
fn fifos_may_be_packet_switched_and_name_their_ports() {
    let ports = "prod_port = #aie.end_port<DMA : 1>, cons_ports = [#aie.end_port<DMA>]";
    let transport =
        format!("{{transport = #aie.transport<dma, packet = #aie.packet_info<>>, {ports}}}");
    let device = fifo(
        "in",
        "%shim, {%near}, 2 : i32",
        "{packet, packet_id = 0 : i8}",
        1,
    ) + &fifo("between", "%near, {%next}, 2 : i32", &transport, 1)
        + &fifo("out", "%next, {%shim}, 2 : i32", "{packet}", 1)
        + &core("near", &(take("in") + &give("between", "%in")))
        + &core(
            "next",
            &(take("between").replace("%between", "%taken") + &give("out", "%taken")),
        );
    assert_eq!(output(&device, [3, 3]), [0, 1, 2]);
}

/// The output of a design in tests/data/sim that takes 16 numbers.
fn output_of(design: &str) -> Vec<i32> {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", super::support::design_text(design));
    sandbox.write_values("x", &Vec::from_iter(0..16_i32));
    sandbox
        .simulate("design.mlir --in x=x --out y=y --repeat 2")
        .succeeds();
    sandbox.read_values("y")
}

#[test]
fn routes_join_named_endpoints() {
    assert_eq!(output_of("routes"), Vec::from_iter((8..16).chain(0..8)));
}

#[test]
fn a_route_to_a_core_drops_the_header_if_told_to() {
    assert_eq!(output_of("route_to_core"), Vec::from_iter(0..16));
}

#[test]
fn switches_may_be_set_by_hand() {
    assert_eq!(output_of("switches"), Vec::from_iter(0..16));
}
