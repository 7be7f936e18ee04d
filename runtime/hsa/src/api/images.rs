//! Images and samplers. The handle of either is the address of the words that kernels read.

use wavesmith_loader::{Addressing, Geometry, ImageResource, Sampler};

use super::copies::Copy;
use crate::UNPOISONED;
use crate::abi::{Out, Outcome, Status, require};
use crate::agent::Pool;
use crate::image::{ImageDescriptor, Pitched};
use crate::runtime::Runtime;

fn allocate_words(runtime: &Runtime, name: &'static str, words: &[u32]) -> Outcome<u64> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let address = runtime.devices.memory.allocate_with(name, Pool::SYSTEM, bytes.len() as u64, Vec::new())?;
    runtime.devices.machine.write(address, &bytes).expect("the allocation has the size of the words");
    Ok(address)
}

fn create(runtime: &Runtime, agent: u64, image: ImageResource, texels: u64, result: &Out<u64>) -> Outcome {
    let (agent, target) = runtime.gpu(agent)?;
    let is_aligned = image.geometry == Geometry::Buffer || texels.is_multiple_of(ImageResource::ALIGNMENT);
    require(agent.has_images() && !result.is_null() && texels != 0 && is_aligned)?;
    let words = image.words(target.generation(), texels).ok_or(Status::IMAGE_PITCH_UNSUPPORTED)?;
    let handle = allocate_words(runtime, "an image's descriptor", &words)?;
    runtime.images.lock().expect(UNPOISONED).insert(handle, (image, texels));
    result.set(handle)
}

/// Gives the size and the alignment of an image's texels.
#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_data_get_info(
    _agent: u64,
    descriptor: &ImageDescriptor,
    _access: u32,
    info: Out<[u64; 2]>,
) -> Status {
    Runtime::call(|_| {
        let image = descriptor.resource()?;
        info.set([Pitched::of_image(&image, 0).slice * u64::from(image.size[2]), ImageResource::ALIGNMENT])
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_create(
    agent: u64,
    descriptor: &ImageDescriptor,
    texels: u64,
    _access: u32,
    result: Out<u64>,
) -> Status {
    Runtime::call(|runtime| create(runtime, agent, descriptor.resource()?, texels, &result))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_create_with_layout(
    agent: u64,
    descriptor: &ImageDescriptor,
    texels: u64,
    _access: u32,
    _layout: u32,
    row_bytes: u64,
    slice_bytes: u64,
    result: Out<u64>,
) -> Status {
    Runtime::call(|runtime| {
        let mut image = descriptor.resource()?;
        if row_bytes != 0 {
            image.pitch = u32::try_from(row_bytes / image.texel_bytes()).unwrap_or(0);
        }
        let layout = Pitched::of_image(&image, texels);
        if ![0, layout.row].contains(&row_bytes) || ![0, layout.slice].contains(&slice_bytes) {
            return Err(Status::IMAGE_PITCH_UNSUPPORTED);
        }
        create(runtime, agent, image, texels, &result)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_destroy(_agent: u64, image: u64) -> Status {
    Runtime::call(|runtime| {
        runtime.images.lock().expect(UNPOISONED).remove(&image).ok_or(Status::INVALID_ARGUMENT)?;
        runtime.devices.memory.free(image)
    })
}

/// An `hsa_ext_image_region_t`: an offset and an extent, in texels.
type Region = [[u32; 3]; 2];

/// The two sides and the extent of a copy between a region of an image and rows in memory. A pitch of zero in `memory`
/// means that there is no padding.
fn transfer(runtime: &Runtime, image: u64, region: &Region, memory: Pitched) -> Outcome<(Pitched, Pitched, [u64; 3])> {
    let (image, texels) = *runtime.images.lock().expect(UNPOISONED).get(&image).ok_or(Status::INVALID_ARGUMENT)?;
    let [offset, extent] = [region[0], region[1].map(|extent| extent.max(1))];
    require((0..3).all(|axis| offset[axis].saturating_add(extent[axis]) <= image.size[axis]))?;
    let [offset, extent] = [offset, extent].map(|[x, y, z]| [u64::from(x) * image.texel_bytes(), y.into(), z.into()]);
    // The rows of a `LineArray` are its layers, which lie a slice apart.
    let row = extent[0].max(memory.row).max(if image.geometry == Geometry::LineArray { memory.slice } else { 0 });
    let memory = Pitched { row, slice: memory.slice.max(row * extent[1]), ..memory };
    Ok((Pitched::of_image(&image, texels).at(offset), memory, extent))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_import(
    _agent: u64,
    base: u64,
    row: u64,
    slice: u64,
    image: u64,
    region: &Region,
) -> Status {
    Runtime::call(|runtime| {
        let (image, memory, extent) = transfer(runtime, image, region, Pitched { base, row, slice })?;
        Copy::new(runtime, image, memory, extent).map(|copy| copy.run())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_export(
    _agent: u64,
    image: u64,
    base: u64,
    row: u64,
    slice: u64,
    region: &Region,
) -> Status {
    Runtime::call(|runtime| {
        let (image, memory, extent) = transfer(runtime, image, region, Pitched { base, row, slice })?;
        Copy::new(runtime, memory, image, extent).map(|copy| copy.run())
    })
}

/// The descriptor has the modes of the coordinates, the filter and the addressing.
#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_create(agent: u64, descriptor: &[u32; 3], result: Out<u64>) -> Status {
    use Addressing::*;
    // The first mode leaves open what lies outside the image.
    const ADDRESSING: [Addressing; 5] = [ClampToBorder, ClampToEdge, ClampToBorder, Repeat, MirroredRepeat];
    Runtime::call(|runtime| {
        require(runtime.agent(agent)?.has_images() && !result.is_null())?;
        let [coordinates, filter, addressing] = *descriptor;
        let addressing = *ADDRESSING.get(addressing as usize).ok_or(Status::INVALID_ARGUMENT)?;
        let sampler = Sampler { normalized_coordinates: coordinates != 0, addressing, linear: filter != 0 };
        result.set(allocate_words(runtime, "a sampler", &sampler.words())?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_destroy(_agent: u64, sampler: u64) -> Status {
    Runtime::call(|runtime| runtime.devices.memory.free(sampler))
}
