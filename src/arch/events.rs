//! The events that a trace unit can record, by the names that AMD gives them.

/// Names in the order of their numbers. A group is repeated so many times, with `#` counting from 0.
/// A `-` stands for a number that has no event.
pub(super) type Table = &'static [&'static [Group]];
type Group = (u8, &'static str);

const FIRST: &[Group] = &[(1, "NONE TRUE GROUP_0 TIMER_SYNC TIMER_VALUE_REACHED")];
const DERIVED: &[Group] = &[(4, "COMBO_EVENT_#"), (2, "EDGE_DETECTION_EVENT_#")];
const PORTS: &[Group] = &[
    (1, "GROUP_STREAM_SWITCH"),
    (8, "PORT_IDLE_# PORT_RUNNING_# PORT_STALLED_# PORT_TLAST_#"),
];
const BROADCASTS: &[Group] = &[
    (1, "GROUP_BROADCAST"),
    (16, "BROADCAST_#"),
    (1, "GROUP_USER_EVENT"),
];
const DMA: &[Group] = &[
    (1, "GROUP_DMA_ACTIVITY"),
    (2, "DMA_S2MM_#_START_TASK"),
    (2, "DMA_MM2S_#_START_TASK"),
    (2, "DMA_S2MM_#_FINISHED_BD"),
    (2, "DMA_MM2S_#_FINISHED_BD"),
    (2, "DMA_S2MM_#_FINISHED_TASK"),
    (2, "DMA_MM2S_#_FINISHED_TASK"),
    (2, "DMA_S2MM_#_STALLED_LOCK"),
    (2, "DMA_MM2S_#_STALLED_LOCK"),
    (2, "DMA_S2MM_#_STREAM_STARVATION"),
    (2, "DMA_MM2S_#_STREAM_BACKPRESSURE"),
    (2, "DMA_S2MM_#_MEMORY_BACKPRESSURE"),
    (2, "DMA_MM2S_#_MEMORY_STARVATION"),
];
const DATA_ERRORS: &[Group] = &[(
    1,
    "GROUP_ERRORS DM_ECC_ERROR_SCRUB_CORRECTED DM_ECC_ERROR_SCRUB_2BIT DM_ECC_ERROR_1BIT \
     DM_ECC_ERROR_2BIT",
)];

pub(super) const CORE: Table = &[
    FIRST,
    &[(4, "PERF_CNT_#")],
    DERIVED,
    &[
        (1, "GROUP_PC_EVENT"),
        (4, "PC_#"),
        (
            1,
            "PC_RANGE_0_1 PC_RANGE_2_3 GROUP_STALL MEMORY_STALL STREAM_STALL CASCADE_STALL \
             LOCK_STALL DEBUG_HALTED ACTIVE DISABLED ECC_ERROR_STALL ECC_SCRUBBING_STALL \
             GROUP_PROGRAM_FLOW INSTR_EVENT_0 INSTR_EVENT_1 INSTR_CALL INSTR_RETURN INSTR_VECTOR \
             INSTR_LOAD INSTR_STORE INSTR_STREAM_GET INSTR_STREAM_PUT INSTR_CASCADE_GET \
             INSTR_CASCADE_PUT INSTR_LOCK_ACQUIRE_REQ INSTR_LOCK_RELEASE_REQ GROUP_ERRORS_0 \
             GROUP_ERRORS_1 SRS_OVERFLOW UPS_OVERFLOW FP_HUGE INT_FP_0 FP_INVALID FP_INF - \
             PM_REG_ACCESS_FAILURE STREAM_PKT_PARITY_ERROR CONTROL_PKT_ERROR AXI_MM_SLAVE_ERROR \
             INSTR_DECOMPRSN_ERROR DM_ADDRESS_OUT_OF_RANGE PM_ECC_ERROR_SCRUB_CORRECTED \
             PM_ECC_ERROR_SCRUB_2BIT PM_ECC_ERROR_1BIT PM_ECC_ERROR_2BIT PM_ADDRESS_OUT_OF_RANGE \
             DM_ACCESS_TO_UNAVAILABLE LOCK_ACCESS_TO_UNAVAILABLE INSTR_WARNING INSTR_ERROR \
             DECOMPRESSION_UNDERFLOW STREAM_SWITCH_PORT_PARITY_ERROR PROCESSOR_BUS_ERROR",
        ),
    ],
    PORTS,
    BROADCASTS,
    &[(4, "USER_EVENT_#")],
];

pub(super) const MEMORY: Table = &[
    FIRST,
    &[(2, "PERF_CNT_#")],
    DERIVED,
    &[(1, "- - GROUP_WATCHPOINT"), (2, "WATCHPOINT_#")],
    DMA,
    &[
        (1, "GROUP_LOCK"),
        (
            8,
            "LOCK_SEL#_ACQ_EQ LOCK_SEL#_ACQ_GE LOCK_#_REL LOCK_SEL#_EQUAL_TO_VALUE",
        ),
        (1, "GROUP_MEMORY_CONFLICT"),
        (8, "CONFLICT_DM_BANK_#"),
        (1, "-"),
    ],
    DATA_ERRORS,
    &[
        (
            1,
            "DM_PARITY_ERROR_BANK_2 DM_PARITY_ERROR_BANK_3 DM_PARITY_ERROR_BANK_4 \
             DM_PARITY_ERROR_BANK_5 DM_PARITY_ERROR_BANK_6 DM_PARITY_ERROR_BANK_7",
        ),
        (2, "DMA_S2MM_#_ERROR"),
        (2, "DMA_MM2S_#_ERROR"),
        (1, "LOCK_ERROR DMA_TASK_TOKEN_STALL - - -"),
    ],
    BROADCASTS,
    &[(4, "USER_EVENT_#")],
];

pub(super) const SHIM: Table = &[
    FIRST,
    &[(2, "PERF_CNT_#")],
    DERIVED,
    DMA,
    &[
        (1, "GROUP_LOCK"),
        (
            6,
            "LOCK_#_ACQ_EQ LOCK_#_ACQ_GE LOCK_#_REL LOCK_#_EQUAL_TO_VALUE",
        ),
        (
            1,
            "GROUP_ERRORS AXI_MM_SLAVE_ERROR CONTROL_PKT_ERROR STREAM_SWITCH_PARITY_ERROR \
             AXI_MM_DECODE_NSU_ERROR AXI_MM_SLAVE_NSU_ERROR AXI_MM_UNSUPPORTED_TRAFFIC \
             AXI_MM_UNSECURE_ACCESS_IN_SECURE_MODE AXI_MM_BYTE_STROBE_ERROR DMA_S2MM_ERROR \
             DMA_MM2S_ERROR LOCK_ERROR DMA_TASK_TOKEN_STALL",
        ),
    ],
    PORTS,
    &[
        (1, "GROUP_BROADCAST_A"),
        (16, "BROADCAST_A_#"),
        (2, "USER_EVENT_#"),
    ],
];

pub(super) const MEMORY_TILE: Table = &[
    FIRST,
    &[(4, "PERF_CNT#_EVENT")],
    DERIVED,
    &[
        (1, "GROUP_WATCHPOINT"),
        (4, "WATCHPOINT_#"),
        (1, "GROUP_DMA_ACTIVITY"),
        (2, "DMA_S2MM_SEL#_START_TASK"),
        (2, "DMA_MM2S_SEL#_START_TASK"),
        (2, "DMA_S2MM_SEL#_FINISHED_BD"),
        (2, "DMA_MM2S_SEL#_FINISHED_BD"),
        (2, "DMA_S2MM_SEL#_FINISHED_TASK"),
        (2, "DMA_MM2S_SEL#_FINISHED_TASK"),
        (2, "DMA_S2MM_SEL#_STALLED_LOCK"),
        (2, "DMA_MM2S_SEL#_STALLED_LOCK"),
        (2, "DMA_S2MM_SEL#_STREAM_STARVATION"),
        (2, "DMA_MM2S_SEL#_STREAM_BACKPRESSURE"),
        (2, "DMA_S2MM_SEL#_MEMORY_BACKPRESSURE"),
        (2, "DMA_MM2S_SEL#_MEMORY_STARVATION"),
        (1, "GROUP_LOCK"),
        (
            8,
            "LOCK_SEL#_ACQ_EQ LOCK_SEL#_ACQ_GE LOCK_SEL#_REL LOCK_SEL#_EQUAL_TO_VALUE",
        ),
    ],
    PORTS,
    &[(1, "GROUP_MEMORY_CONFLICT"), (16, "CONFLICT_DM_BANK_#")],
    DATA_ERRORS,
    &[(
        1,
        "DMA_S2MM_ERROR DMA_MM2S_ERROR STREAM_SWITCH_PARITY_ERROR STREAM_PKT_ERROR \
         CONTROL_PKT_ERROR AXI_MM_SLAVE_ERROR LOCK_ERROR DMA_TASK_TOKEN_STALL",
    )],
    BROADCASTS,
    &[(2, "USER_EVENT_#")],
];

/// Each event's name with a `#` in it, and the number that the `#` stands for.
pub(super) fn patterns(table: Table) -> impl Iterator<Item = (&'static str, u8)> {
    let groups = table.iter().copied().flatten();
    groups.flat_map(|&(count, names)| {
        (0..count).flat_map(move |index| names.split(' ').map(move |name| (name, index)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_table_ends_at_its_last_number() {
        let lengths = [CORE, MEMORY, SHIM, MEMORY_TILE].map(|it| patterns(it).count());
        assert_eq!(lengths, [128, 128, 128, 161]);
    }
}
