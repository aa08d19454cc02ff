//! The kernel's structures and request numbers, under the names that its headers give them.

#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};

/// The argument of one ioctl.
pub(crate) trait Request: Pod + Send {
    const NUMBER: u32;
}

/// Declares structures that have no padding, and lists their layouts for the test.
macro_rules! structures {
    ($($name:ident = $c_name:literal { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[derive(Clone, Copy, Debug, Default)]
            #[repr(C)]
            pub(crate) struct $name { $(pub $field: $type),* }

            const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())*);
            // SAFETY: the fields are integers, or made of them.
            unsafe impl Zeroable for $name {}
            // SAFETY: as above, and there is no padding between them.
            unsafe impl Pod for $name {}
        )*

        #[cfg(test)]
        fn layout_assertions() -> Vec<String> {
            vec![$(
                format!("sizeof(struct {}) == {}", $c_name, size_of::<$name>()),
                $(format!(
                    "FIELD({}, {}, {}, {})",
                    $c_name,
                    stringify!($field).trim_start_matches("r#"),
                    std::mem::offset_of!($name, $field),
                    size_of::<$type>(),
                ),)*
            )*]
        }
    };
}

macro_rules! requests {
    ($($name:ident = $c_name:ident($direction:ident, $index:literal),)*) => {
        $(impl Request for $name {
            const NUMBER: u32 = $direction << 30 | (size_of::<$name>() as u32) << 16 | DRM << 8 | $index;
        })*

        #[cfg(test)]
        fn request_assertions() -> Vec<String> {
            vec![$(format!("{} == {:#x}u", stringify!($c_name), $name::NUMBER)),*]
        }
    };
}

macro_rules! constants {
    ($($name:ident: $type:ty = $c_name:ident($value:expr),)*) => {
        $(pub(crate) const $name: $type = $value;)*

        #[cfg(test)]
        fn constant_assertions() -> Vec<String> {
            vec![$(format!("{} == {}ull", stringify!($c_name), $name)),*]
        }
    };
}

const DRM: u32 = b'd' as u32;
const IN: u32 = 1;
const IN_OUT: u32 = 3;

requests! {
    Version = DRM_IOCTL_VERSION(IN_OUT, 0x00),
    GemClose = DRM_IOCTL_GEM_CLOSE(IN, 0x09),
    Export = DRM_IOCTL_PRIME_HANDLE_TO_FD(IN_OUT, 0x2d),
    Import = DRM_IOCTL_PRIME_FD_TO_HANDLE(IN_OUT, 0x2e),
    CreateContext = DRM_IOCTL_AMDXDNA_CREATE_HWCTX(IN_OUT, 0x40),
    DestroyContext = DRM_IOCTL_AMDXDNA_DESTROY_HWCTX(IN_OUT, 0x41),
    ConfigureContext = DRM_IOCTL_AMDXDNA_CONFIG_HWCTX(IN_OUT, 0x42),
    CreateBo = DRM_IOCTL_AMDXDNA_CREATE_BO(IN_OUT, 0x43),
    BoInfo = DRM_IOCTL_AMDXDNA_GET_BO_INFO(IN_OUT, 0x44),
    Execute = DRM_IOCTL_AMDXDNA_EXEC_CMD(IN_OUT, 0x46),
    GetInfo = DRM_IOCTL_AMDXDNA_GET_INFO(IN_OUT, 0x47),
    SetState = DRM_IOCTL_AMDXDNA_SET_STATE(IN_OUT, 0x48),
    GetArray = DRM_IOCTL_AMDXDNA_GET_ARRAY(IN_OUT, 0x4a),
    DestroySyncobj = DRM_IOCTL_SYNCOBJ_DESTROY(IN_OUT, 0xc0),
    TimelineWait = DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT(IN_OUT, 0xca),
}

constants! {
    NO_ADDRESS: u64 = AMDXDNA_INVALID_ADDR(u64::MAX),
    BO_SHARE: u32 = AMDXDNA_BO_SHARE(1),
    BO_HEAP: u32 = AMDXDNA_BO_DEV_HEAP(2),
    BO_DEVICE: u32 = AMDXDNA_BO_DEV(3),
    BO_COMMAND: u32 = AMDXDNA_BO_CMD(4),
    CONFIGURE_UNITS: u32 = DRM_AMDXDNA_HWCTX_CONFIG_CU(0),
    PRIORITY_REALTIME: u32 = AMDXDNA_QOS_REALTIME_PRIORITY(0x100),
    PRIORITY_HIGH: u32 = AMDXDNA_QOS_HIGH_PRIORITY(0x180),
    PRIORITY_NORMAL: u32 = AMDXDNA_QOS_NORMAL_PRIORITY(0x200),
    PRIORITY_LOW: u32 = AMDXDNA_QOS_LOW_PRIORITY(0x280),
    INFO_ARRAY: u32 = DRM_AMDXDNA_QUERY_AIE_METADATA(1),
    INFO_CLOCKS: u32 = DRM_AMDXDNA_QUERY_CLOCK_METADATA(3),
    INFO_CONTEXTS: u32 = DRM_AMDXDNA_QUERY_HW_CONTEXTS(5),
    INFO_FIRMWARE: u32 = DRM_AMDXDNA_QUERY_FIRMWARE_VERSION(8),
    INFO_POWER_MODE: u32 = DRM_AMDXDNA_GET_POWER_MODE(9),
    INFO_RESOURCES: u32 = DRM_AMDXDNA_QUERY_RESOURCE_INFO(12),
    ARRAY_LAST_FAULT: u32 = DRM_AMDXDNA_HW_LAST_ASYNC_ERR(2),
    STATE_POWER_MODE: u32 = DRM_AMDXDNA_SET_POWER_MODE(0),
    WAIT_FOR_SUBMIT: u32 = DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT(2),
}

structures! {
    Version = "drm_version" {
        version_major: i32, version_minor: i32, version_patchlevel: i32, _pad: u32,
        name_len: u64, name: u64, date_len: u64, date: u64, desc_len: u64, desc: u64,
    }
    GemClose = "drm_gem_close" { handle: u32, pad: u32 }
    Export = "drm_prime_handle" { handle: u32, flags: u32, fd: i32 }
    Import = "drm_prime_handle" { handle: u32, flags: u32, fd: i32 }
    DestroySyncobj = "drm_syncobj_destroy" { handle: u32, pad: u32 }
    TimelineWait = "drm_syncobj_timeline_wait" {
        handles: u64, points: u64, timeout_nsec: i64, count_handles: u32, flags: u32,
        first_signaled: u32, pad: u32, deadline_nsec: u64,
    }
    Qos = "amdxdna_qos_info" {
        gops: u32, fps: u32, dma_bandwidth: u32, latency: u32, frame_exec_time: u32, priority: u32,
    }
    CreateContext = "amdxdna_drm_create_hwctx" {
        ext: u64, ext_flags: u64, qos_p: u64, umq_bo: u32, log_buf_bo: u32, max_opc: u32,
        num_tiles: u32, mem_size: u32, umq_doorbell: u32, handle: u32, syncobj_handle: u32,
    }
    DestroyContext = "amdxdna_drm_destroy_hwctx" { handle: u32, pad: u32 }
    ConfigureContext = "amdxdna_drm_config_hwctx" {
        handle: u32, param_type: u32, param_val: u64, param_val_size: u32, pad: u32,
    }
    ComputeUnitCount = "amdxdna_hwctx_param_config_cu" { num_cus: u16, pad: [u16; 3] }
    ComputeUnit = "amdxdna_cu_config" { cu_bo: u32, cu_func: u8, pad: [u8; 3] }
    CreateBo = "amdxdna_drm_create_bo" { flags: u64, vaddr: u64, size: u64, r#type: u32, handle: u32 }
    BoInfo = "amdxdna_drm_get_bo_info" {
        ext: u64, ext_flags: u64, handle: u32, pad: u32, map_offset: u64, vaddr: u64, xdna_addr: u64,
    }
    Execute = "amdxdna_drm_exec_cmd" {
        ext: u64, ext_flags: u64, hwctx: u32, r#type: u32, cmd_handles: u64, args: u64,
        cmd_count: u32, arg_count: u32, seq: u64,
    }
    GetInfo = "amdxdna_drm_get_info" { param: u32, buffer_size: u32, buffer: u64 }
    SetState = "amdxdna_drm_set_state" { param: u32, buffer_size: u32, buffer: u64 }
    GetArray = "amdxdna_drm_get_array" {
        param: u32, element_size: u32, num_element: u32, pad: u32, buffer: u64,
    }
    Tiles = "amdxdna_drm_query_aie_tile_metadata" {
        row_count: u16, row_start: u16, dma_channel_count: u16, lock_count: u16,
        event_reg_count: u16, pad: [u16; 3],
    }
    Array = "amdxdna_drm_query_aie_metadata" {
        col_size: u32, cols: u16, rows: u16, version: [u32; 2], core: Tiles, mem: Tiles, shim: Tiles,
    }
    Clock = "amdxdna_drm_query_clock" { name: [u8; 16], freq_mhz: u32, pad: u32 }
    Clocks = "amdxdna_drm_query_clock_metadata" { mp_npu_clock: Clock, h_clock: Clock }
    ContextEntry = "amdxdna_drm_query_hwctx" {
        context_id: u32, start_col: u32, num_col: u32, pad: u32, pid: i64, command_submissions: u64,
        command_completions: u64, migrations: u64, preemptions: u64, errors: u64,
    }
    Firmware = "amdxdna_drm_query_firmware_version" { major: u32, minor: u32, patch: u32, build: u32 }
    Power = "amdxdna_drm_set_power_mode" { power_mode: u8, pad: [u8; 7] }
    Resources = "amdxdna_drm_get_resource_info" {
        npu_clk_max: u64, npu_tops_max: u64, npu_task_max: u64, npu_tops_curr: u64, npu_task_curr: u64,
    }
    Fault = "amdxdna_async_error" { err_code: u64, ts_us: u64, ex_err_code: u64 }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::process::Command;

    const PRELUDE: &str = "#include <stddef.h>\n#include <drm/amdxdna_accel.h>\n\
        #define FIELD(s, f, at, n) (offsetof(struct s, f) == at && sizeof(((struct s *)0)->f) == n)\n";

    #[test]
    #[ignore = "needs the kernel's headers, which .ci/xrt fetches into NPU_BUILD_XRT"]
    fn everything_agrees_with_the_kernels_header() {
        let root = std::env::var_os("NPU_BUILD_XRT").expect("set NPU_BUILD_XRT with .ci/xrt");
        let assertions = [
            super::layout_assertions(),
            super::request_assertions(),
            super::constant_assertions(),
        ];
        let mut source = PRELUDE.to_owned();
        // C leaves one gap unnamed.
        for assertion in assertions
            .concat()
            .iter()
            .filter(|assertion| !assertion.contains("_pad"))
        {
            source += &format!("_Static_assert({assertion}, \"{assertion}\");\n");
        }
        let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        std::fs::write(&file, source).unwrap();
        let mut compiler = Command::new("cc");
        compiler.arg("-I").arg(Path::new(&root).join("usr/include"));
        let output = compiler
            .arg("-fsyntax-only")
            .arg(file.path())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
