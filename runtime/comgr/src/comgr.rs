//! The real comgr's functions, and its data, sets of data and options as Rust values.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

use crate::loader::{comgr_library, real_dlsym};

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const ERROR: Status = 1;
pub type Outcome<T = ()> = Result<T, Status>;

/// A handle is a structure of one 64-bit integer in C, and is passed as that integer.
pub type Handle = u64;

pub const DO_ACTION: &CStr = c"amd_comgr_do_action";

/// An `amd_comgr_data_kind_t`.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataKind {
    Source = 1,
    Log = 5,
    Bitcode = 6,
    Relocatable = 7,
    Executable = 8,
}

pub struct Data {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A function that gives the size of some bytes if the pointer is null, and else the bytes.
type Getter = unsafe extern "C" fn(Handle, *mut usize, *mut u8) -> Status;

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        pub struct Comgr {
            $($name: $type,)*
            /// Gives options that were set as one string. comgr 3 has no such options.
            action_info_get_options: Option<Getter>,
        }

        impl Comgr {
            pub fn find() -> Result<Self, String> {
                let library = comgr_library().ok_or("amd_comgr_do_action is called, but no libamd_comgr is loaded")?;
                let find = |name: &str| {
                    let name = CString::new(format!("amd_comgr_{name}")).expect("a name has no zero");
                    // SAFETY: the library is loaded.
                    Some(unsafe { real_dlsym()(library, name.as_ptr()) }).filter(|function| !function.is_null())
                };
                let require = |name: &str| find(name).ok_or_else(|| format!("libamd_comgr has no amd_comgr_{name}"));
                // SAFETY: the types are those of `amd_comgr.h`.
                unsafe {
                    Ok(Self {
                        $($name: std::mem::transmute::<*mut c_void, $type>(require(stringify!($name))?),)*
                        action_info_get_options: find("action_info_get_options")
                            .map(|function| std::mem::transmute::<*mut c_void, Getter>(function)),
                    })
                }
            }
        }
    };
}

functions! {
    get_version: extern "C" fn(&mut usize, &mut usize),
    do_action: extern "C" fn(u32, Handle, Handle, Handle) -> Status,
    create_data: extern "C" fn(DataKind, &mut Handle) -> Status,
    release_data: extern "C" fn(Handle) -> Status,
    set_data: unsafe extern "C" fn(Handle, usize, *const u8) -> Status,
    set_data_name: unsafe extern "C" fn(Handle, *const c_char) -> Status,
    get_data: Getter,
    get_data_name: Getter,
    create_data_set: extern "C" fn(&mut Handle) -> Status,
    destroy_data_set: extern "C" fn(Handle) -> Status,
    data_set_add: extern "C" fn(Handle, Handle) -> Status,
    action_data_count: extern "C" fn(Handle, DataKind, &mut usize) -> Status,
    action_data_get_data: extern "C" fn(Handle, DataKind, usize, &mut Handle) -> Status,
    action_info_get_isa_name: Getter,
    action_info_get_option_list_count: extern "C" fn(Handle, &mut usize) -> Status,
    action_info_get_option_list_item: unsafe extern "C" fn(Handle, usize, *mut usize, *mut u8) -> Status,
    action_info_set_option_list: unsafe extern "C" fn(Handle, *const *const c_char, usize) -> Status,
}

fn check(status: Status) -> Outcome {
    if status == SUCCESS { Ok(()) } else { Err(status) }
}

/// Calls a function that puts a value where its argument says.
fn fetch<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Outcome<T> {
    let mut value = T::default();
    check(call(&mut value)).map(|()| value)
}

/// Calls a getter twice: for the size, and for the bytes.
fn fetch_bytes(get: impl Fn(*mut usize, *mut u8) -> Status) -> Outcome<Vec<u8>> {
    let mut size = fetch(|size: &mut usize| get(size, null_mut()))?;
    let mut bytes = vec![0; size];
    if size > 0 {
        check(get(&raw mut size, bytes.as_mut_ptr()))?;
    }
    Ok(bytes)
}

fn fetch_string(get: impl Fn(*mut usize, *mut u8) -> Status) -> Outcome<CString> {
    Ok(CStr::from_bytes_until_nul(&fetch_bytes(get)?).unwrap_or_default().to_owned())
}

// SAFETY, for each call of a getter below: `fetch_bytes` passes null, or room for the size that it was told.
impl Comgr {
    pub fn major_version(&self) -> usize {
        let (mut major, mut minor) = (0, 0);
        (self.get_version)(&mut major, &mut minor);
        major
    }

    pub fn do_action(&self, kind: u32, info: Handle, input: Handle, result: Handle) -> Outcome {
        check((self.do_action)(kind, info, input, result))
    }

    /// Runs `work` on a new and empty set of data.
    pub fn with_set<T>(&self, work: impl FnOnce(Handle) -> Outcome<T>) -> Outcome<T> {
        let set = fetch(|set| (self.create_data_set)(set))?;
        let result = work(set);
        check((self.destroy_data_set)(set)).and(result)
    }

    /// The data of one kind in a set.
    pub fn data_in(&self, set: Handle, kind: DataKind) -> Outcome<Vec<Data>> {
        let read = |index: usize| {
            let data = fetch(|data| (self.action_data_get_data)(set, kind, index, data))?;
            let name = fetch_string(|size, name| unsafe { (self.get_data_name)(data, size, name) });
            let bytes = fetch_bytes(|size, bytes| unsafe { (self.get_data)(data, size, bytes) });
            check((self.release_data)(data))?;
            Ok(Data { name: name?.to_string_lossy().into_owned(), bytes: bytes? })
        };
        (0..fetch(|count| (self.action_data_count)(set, kind, count))?).map(read).collect()
    }

    pub fn add_to(&self, set: Handle, kind: DataKind, Data { name, bytes }: &Data) -> Outcome {
        let name = CString::new(name.as_str()).map_err(|_| ERROR)?;
        let data = fetch(|data| (self.create_data)(kind, data))?;
        // SAFETY: comgr copies the bytes and the name.
        let added = check(unsafe { (self.set_data)(data, bytes.len(), bytes.as_ptr()) })
            .and_then(|()| check(unsafe { (self.set_data_name)(data, name.as_ptr()) }))
            .and_then(|()| check((self.data_set_add)(set, data)));
        check((self.release_data)(data)).and(added)
    }

    /// The action's target id, such as `gfx90a:xnack-`, or nothing.
    pub fn target_id(&self, info: Handle) -> Outcome<String> {
        let name = fetch_string(|size, name| unsafe { (self.action_info_get_isa_name)(info, size, name) })?;
        Ok(name.to_string_lossy().split_once("--").map_or("", |(_, target)| target).to_owned())
    }

    pub fn options(&self, info: Handle) -> Outcome<Vec<CString>> {
        let Ok(count) = fetch(|count| (self.action_info_get_option_list_count)(info, count)) else {
            let get = self.action_info_get_options.ok_or(ERROR)?;
            let line = fetch_string(|size, line| unsafe { get(info, size, line) })?;
            let words = line.as_bytes().split(|&byte| byte == b' ').filter(|word| !word.is_empty());
            return words.map(|word| CString::new(word).map_err(|_| ERROR)).collect();
        };
        let get = self.action_info_get_option_list_item;
        (0..count).map(|index| fetch_string(|size, option| unsafe { get(info, index, size, option) })).collect()
    }

    pub fn set_options<'a>(&self, info: Handle, options: impl IntoIterator<Item = &'a CStr>) -> Outcome {
        let pointers: Vec<*const c_char> = options.into_iter().map(CStr::as_ptr).collect();
        // SAFETY: comgr copies the strings.
        check(unsafe { (self.action_info_set_option_list)(info, pointers.as_ptr(), pointers.len()) })
    }
}
