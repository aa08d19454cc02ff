//! The shader of invert.comp, bound to one buffer of an NPU.

use std::io::Cursor;

use ash::vk;
use npu_build::{Buffer, SliceMut};

use crate::Result;
use crate::gpu::{Gpu, Sharing};

const SPIRV: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/invert.spv"));
/// 64 invocations, of four pixels each.
const PIXELS_PER_GROUP: usize = 256;
const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

pub struct Inverter<'a> {
    gpu: &'a Gpu,
    image: Buffer<u8>,
    objects: Objects,
}

/// Each is null until it has been made, and Vulkan lets null be destroyed.
#[derive(Default)]
struct Objects {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    module: vk::ShaderModule,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    descriptors: vk::DescriptorPool,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

impl<'a> Inverter<'a> {
    pub fn new(gpu: &'a Gpu, image: Buffer<u8>) -> Result<Self> {
        let mut inverter = Self {
            gpu,
            image,
            objects: Objects::default(),
        };
        inverter.share_image()?;
        inverter.make_pipeline()?;
        let set = inverter.bind_image()?;
        inverter.record(set)?;
        Ok(inverter)
    }

    /// The buffer that the shader works on, for the NPU's runs.
    pub fn image(&mut self) -> SliceMut<'_, u8> {
        self.image.slice_mut(..)
    }

    /// Inverts the image. The two calls around Vulkan's are all that the hand-over takes.
    pub fn run(&mut self) -> Result<()> {
        let (device, commands) = (&self.gpu.device, [self.objects.commands]);
        self.image.flush()?;
        // SAFETY: `flush` has waited for the NPU, and nothing can view the image meanwhile.
        unsafe {
            let queue = device.get_device_queue(self.gpu.family, 0);
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(queue, &[submit], vk::Fence::null())?;
            device.queue_wait_idle(queue)?;
        }
        Ok(self.image.invalidate()?)
    }

    fn share_image(&mut self) -> Result<()> {
        let (device, it) = (&self.gpu.device, &mut self.objects);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default()
            .handle_types(self.gpu.sharing.handle_type());
        let info = vk::BufferCreateInfo::default()
            .size(self.image.len() as u64)
            .usage(vk::BufferUsageFlags::STORAGE_BUFFER)
            .push_next(&mut external);
        // SAFETY: `self` keeps the image until the memory is freed, and only `run` has the GPU use it.
        unsafe {
            it.buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(it.buffer);
            it.memory = self.gpu.import(&mut self.image, needs)?;
            Ok(device.bind_buffer_memory(it.buffer, it.memory, 0)?)
        }
    }

    fn make_pipeline(&mut self) -> Result<()> {
        let (device, it) = (&self.gpu.device, &mut self.objects);
        let (code, compute) = (
            ash::util::read_spv(&mut Cursor::new(SPIRV))?,
            vk::ShaderStageFlags::COMPUTE,
        );
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .stage_flags(compute)];
        // SAFETY: the layout is that of invert.comp, and all objects are this device's.
        unsafe {
            it.module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            it.set_layout = device.create_descriptor_set_layout(&info, None)?;
            let sets = [it.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            it.layout = device.create_pipeline_layout(&info, None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(compute)
                .module(it.module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(it.layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            it.pipeline = made.map_err(|(_, cause)| cause)?[0];
        }
        Ok(())
    }

    fn bind_image(&mut self) -> Result<vk::DescriptorSet> {
        let (device, it) = (&self.gpu.device, &mut self.objects);
        let (sizes, layouts) = (
            [vk::DescriptorPoolSize::default()
                .ty(STORAGE)
                .descriptor_count(1)],
            [it.set_layout],
        );
        let image = [vk::DescriptorBufferInfo::default()
            .buffer(it.buffer)
            .range(vk::WHOLE_SIZE)];
        // SAFETY: the pool has room for the one set, whose one binding takes such a buffer.
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&sizes);
            it.descriptors = device.create_descriptor_pool(&info, None)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(it.descriptors)
                .set_layouts(&layouts);
            let set = device.allocate_descriptor_sets(&info)?[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(STORAGE)
                .buffer_info(&image);
            device.update_descriptor_sets(&[write], &[]);
            Ok(set)
        }
    }

    /// The commands take the image from its other user, invert it, and give it back.
    fn record(&mut self, set: vk::DescriptorSet) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};

        let (device, it) = (&self.gpu.device, &mut self.objects);
        let (ours, theirs) = (self.gpu.family, vk::QUEUE_FAMILY_FOREIGN_EXT);
        let image = vk::BufferMemoryBarrier::default()
            .buffer(it.buffer)
            .size(vk::WHOLE_SIZE);
        let take = (image
            .src_queue_family_index(theirs)
            .dst_queue_family_index(ours))
        .dst_access_mask(Access::SHADER_READ | Access::SHADER_WRITE);
        let give = (image
            .src_queue_family_index(ours)
            .dst_queue_family_index(theirs))
        .src_access_mask(Access::SHADER_WRITE);
        let (take, give) = match self.gpu.sharing {
            Sharing::DmaBuf => (take, give),
            // To Vulkan, the other user is the host, which has no queue.
            Sharing::HostPointer => (
                take.src_queue_family_index(ours),
                give.dst_queue_family_index(ours)
                    .dst_access_mask(Access::HOST_READ),
            ),
        };
        let (groups, compute) = (
            self.image.len().div_ceil(PIXELS_PER_GROUP),
            vk::PipelineBindPoint::COMPUTE,
        );
        // SAFETY: all objects are this device's, and the shader checks its index.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(ours);
            it.command_pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(it.command_pool)
                .command_buffer_count(1);
            it.commands = device.allocate_command_buffers(&info)?[0];

            let commands = it.commands;
            let barrier = |from, to, image| {
                device.cmd_pipeline_barrier(
                    commands,
                    from,
                    to,
                    Default::default(),
                    &[],
                    &[image],
                    &[],
                );
            };
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            barrier(Stage::TOP_OF_PIPE, Stage::COMPUTE_SHADER, take);
            device.cmd_bind_pipeline(commands, compute, it.pipeline);
            device.cmd_bind_descriptor_sets(commands, compute, it.layout, 0, &[set], &[]);
            device.cmd_dispatch(commands, groups as u32, 1, 1);
            barrier(Stage::COMPUTE_SHADER, Stage::HOST, give);
            Ok(device.end_command_buffer(commands)?)
        }
    }
}

impl Drop for Inverter<'_> {
    fn drop(&mut self) {
        let (device, it) = (&self.gpu.device, &self.objects);
        // SAFETY: the device is idle first, and the image is dropped only after this.
        unsafe {
            _ = device.device_wait_idle();
            device.destroy_command_pool(it.command_pool, None);
            device.destroy_descriptor_pool(it.descriptors, None);
            device.destroy_pipeline(it.pipeline, None);
            device.destroy_pipeline_layout(it.layout, None);
            device.destroy_descriptor_set_layout(it.set_layout, None);
            device.destroy_shader_module(it.module, None);
            device.destroy_buffer(it.buffer, None);
            device.free_memory(it.memory, None);
        }
    }
}
