//! A Vulkan device, and how it comes to use the memory of an NPU's buffer.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::os::fd::{AsRawFd, IntoRawFd};

use ash::vk::{self, ExternalMemoryHandleTypeFlags as HandleType};
use ash::{Device, Entry, Instance, ext, khr};
use npu_build::Buffer;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    /// Between two real devices, through their drivers.
    DmaBuf,
    /// With a software driver, which can use any memory of the process.
    HostPointer,
}

impl Sharing {
    pub fn handle_type(self) -> HandleType {
        match self {
            Self::DmaBuf => HandleType::DMA_BUF_EXT,
            Self::HostPointer => HandleType::HOST_ALLOCATION_EXT,
        }
    }

    fn extensions(self) -> &'static [&'static CStr] {
        match self {
            Self::DmaBuf => &[
                khr::external_memory_fd::NAME,
                ext::external_memory_dma_buf::NAME,
                ext::queue_family_foreign::NAME,
            ],
            Self::HostPointer => &[ext::external_memory_host::NAME],
        }
    }
}

impl fmt::Display for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DmaBuf => "as a dma-buf",
            Self::HostPointer => "by its address",
        })
    }
}

pub struct Gpu {
    pub name: String,
    pub sharing: Sharing,
    pub device: Device,
    /// A family of queues that can compute.
    pub family: u32,
    vulkan: Vulkan,
}

/// The instance, with the library that it lives in.
struct Vulkan {
    instance: Instance,
    _library: Entry,
}

impl Gpu {
    /// Takes a real GPU if there is an NPU to give it dma-bufs, and otherwise a software driver.
    pub fn open(has_npu: bool) -> Result<Self> {
        let vulkan = Vulkan::load()?;
        let instance = &vulkan.instance;
        // SAFETY: the instance is live.
        let all = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
        let find = |sharing| {
            all.iter()
                .find_map(|&it| Some((it, sharing, vulkan.family(it, sharing)?)))
        };
        let (physical, sharing, family) = (has_npu.then(|| find(Sharing::DmaBuf)).flatten())
            .or_else(|| find(Sharing::HostPointer))
            .ok_or("no Vulkan device can use this memory: install mesa-vulkan-drivers")?;

        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let extensions: Vec<_> = sharing.extensions().iter().map(|it| it.as_ptr()).collect();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        // SAFETY: the device is the instance's, and has that family and those extensions.
        let (properties, device) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.create_device(physical, &info, None)?,
            )
        };
        let name = properties.device_name_as_c_str().unwrap_or_default();
        Ok(Self {
            name: name.to_string_lossy().into(),
            sharing,
            device,
            family,
            vulkan,
        })
    }

    /// Vulkan's handle on the memory of `buffer`. Nothing is copied.
    ///
    /// # Safety
    /// `buffer` must outlive it, and have no view or run while the GPU works on it.
    pub unsafe fn import(
        &self,
        buffer: &mut Buffer<u8>,
        needs: vk::MemoryRequirements,
    ) -> Result<vk::DeviceMemory> {
        let (instance, device, kind) = (
            &self.vulkan.instance,
            &self.device,
            self.sharing.handle_type(),
        );
        let pages = buffer.pages()?;
        let allocation = |types: u32| match types & needs.memory_type_bits {
            usable @ 1.. if needs.size <= pages.len() as u64 => {
                Ok(vk::MemoryAllocateInfo::default()
                    .allocation_size(pages.len() as u64)
                    .memory_type_index(usable.trailing_zeros()))
            }
            _ => Err("the GPU cannot use this memory as a storage buffer"),
        };
        // SAFETY: the caller's. The device has the extensions of its way of sharing.
        unsafe {
            match self.sharing {
                Sharing::DmaBuf => {
                    let (file, mut found) =
                        (buffer.export()?, vk::MemoryFdPropertiesKHR::default());
                    let extension = khr::external_memory_fd::Device::new(instance, device);
                    extension.get_memory_fd_properties(kind, file.as_raw_fd(), &mut found)?;
                    let mut source = vk::ImportMemoryFdInfoKHR::default()
                        .handle_type(kind)
                        .fd(file.as_raw_fd());
                    let info = allocation(found.memory_type_bits)?.push_next(&mut source);
                    let memory = device.allocate_memory(&info, None)?;
                    // Vulkan owns the descriptor now.
                    _ = file.into_raw_fd();
                    Ok(memory)
                }
                Sharing::HostPointer => {
                    let (start, mut found) = (
                        pages.as_ptr().cast::<c_void>(),
                        vk::MemoryHostPointerPropertiesEXT::default(),
                    );
                    let extension = ext::external_memory_host::Device::new(instance, device);
                    let describe = extension.fp().get_memory_host_pointer_properties_ext;
                    describe(device.handle(), kind, start, &mut found).result()?;
                    let mut source = vk::ImportMemoryHostPointerInfoEXT::default()
                        .handle_type(kind)
                        .host_pointer(start);
                    let info = allocation(found.memory_type_bits)?.push_next(&mut source);
                    Ok(device.allocate_memory(&info, None)?)
                }
            }
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: whatever was made on the device borrowed it, and so is gone.
        unsafe { self.device.destroy_device(None) };
    }
}

impl Vulkan {
    fn load() -> Result<Self> {
        let missing = |cause: &dyn fmt::Display| {
            format!("cannot start Vulkan ({cause}): install libvulkan1 and mesa-vulkan-drivers")
        };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the library is the system's Vulkan loader, and outlives the instance.
        unsafe {
            let library = Entry::load().map_err(|it| missing(&it))?;
            let instance = library
                .create_instance(&info, None)
                .map_err(|it| missing(&it))?;
            Ok(Self {
                instance,
                _library: library,
            })
        }
    }

    /// The device's first family of queues that can compute, if it can share memory in this way.
    fn family(&self, device: vk::PhysicalDevice, sharing: Sharing) -> Option<u32> {
        // SAFETY: the device is the instance's.
        let (properties, extensions, families) = unsafe {
            (
                self.instance.get_physical_device_properties(device),
                self.instance
                    .enumerate_device_extension_properties(device)
                    .ok()?,
                self.instance
                    .get_physical_device_queue_family_properties(device),
            )
        };
        // A real GPU's driver may take only anonymous memory by its address, which a buffer's is not.
        let is_software = properties.device_type == vk::PhysicalDeviceType::CPU;
        let has = |&name: &&CStr| {
            extensions
                .iter()
                .any(|it| it.extension_name_as_c_str() == Ok(name))
        };
        let suits = is_software == (sharing == Sharing::HostPointer)
            && sharing.extensions().iter().all(has);
        let family = families
            .iter()
            .position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
        family.filter(|_| suits).map(|it| it as u32)
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: its device is gone.
        unsafe { self.instance.destroy_instance(None) };
    }
}
