//! The entries that debug metadata becomes.

use gimli::AttributeValue;
use wavesmith::FileType;

use crate::compile::compile;
use crate::debugger::{load_dwarf, referred};

const TYPES: &str = include_str!("types.ll");
/// These depend on the code.
const LAYOUT: [gimli::DwAt; 2] = [gimli::DW_AT_low_pc, gimli::DW_AT_high_pc];

/// A line for each entry in the unit, indented by its depth. A reference is shown as the name or the tag of its target.
fn outline(source: &[u8]) -> String {
    let dwarf = load_dwarf(&compile(wavesmith::read(source).unwrap(), "gfx900", 0, FileType::CodeObject));
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let unit = unit.unit_ref(&dwarf);
    let string = |value| unit.attr_string(value).ok().map(|text| text.to_string_lossy().into_owned());
    let mut text = String::new();
    let mut entries = unit.entries();
    entries.next_dfs().unwrap();
    while let Some(entry) = entries.next_dfs().unwrap() {
        text += &format!("\n{}{}", " ".repeat(entry.depth() as usize - 1), &entry.tag().to_string()["DW_TAG_".len()..]);
        for attribute in entry.attrs().iter().filter(|each| !LAYOUT.contains(&each.name())) {
            let value = match attribute.raw_value() {
                AttributeValue::Udata(number) => number.to_string(),
                AttributeValue::Sdata(number) => number.to_string(),
                AttributeValue::Data1(number) => number.to_string(),
                AttributeValue::Exprloc(expression) if expression.0[0] == gimli::DW_OP_addr.0 => "address".into(),
                AttributeValue::Exprloc(expression) => format!("{:x?}", expression.0.slice()),
                _ if let Some(target) = referred(unit, entry, attribute.name()) => {
                    target.attr_value(gimli::DW_AT_name).and_then(string).unwrap_or(target.tag().to_string())
                }
                other => string(other).unwrap_or_default(),
            };
            text += &format!(
                " {}={value}",
                attribute.name().static_string().map_or("LLVM", |name| &name["DW_AT_".len()..])
            );
        }
    }
    text
}

#[test]
fn text_and_bitcode_give_the_types_and_variables() {
    let expected = "
base_type name=int byte_size=4 encoding=5
base_type name=u8 byte_size=1 encoding=7
subprogram LLVM=64 frame_base=[30, 35, e9, 2] name=k decl_file=1 decl_line=10 external=
 formal_parameter location=[93, 2, 9e, 2, 2, 1, 93, 2] name=half type=int
 variable name=changing type=int
 variable name=computed type=int
 variable location=[91, 0] name=kept type=int
 variable name=stale type=int
namespace name=space
 variable location=address name=count type=int external=
 variable const_value=-5 name=folded type=int
 enumeration_type name=Sign type=int enum_class= byte_size=4
  enumerator name=Minus const_value=-1
 class_type name=List<3> byte_size=8
  template_value_parameter name=N type=int const_value=3
  member name=next type=DW_TAG_pointer_type accessibility=1 data_member_location=0
  member name=bits type=int accessibility=3 bit_size=5 data_bit_offset=35
  subprogram name=get external= declaration= type=int
   formal_parameter type=DW_TAG_pointer_type
structure_type name=Option byte_size=8
 variant_part discr=DW_TAG_member
  member type=u8 data_member_location=0
  variant discr_value=255
   member name=Some type=int data_member_location=4
pointer_type type=List<3> byte_size=4 address_class=3 LLVM=3";
    assert_eq!(outline(TYPES.as_bytes()), expected);
    assert_eq!(outline(include_bytes!("types.bc")), expected);
    let printed = wavesmith_frontend::print_module(&wavesmith::read(include_bytes!("types.bc")).unwrap());
    assert_eq!(outline(printed.as_bytes()), expected);
}

/// Each reference to a node is redirected in turn, which makes cycles and puts nodes where they do not belong.
#[test]
fn malformed_metadata_still_compiles() {
    for (source, level) in [(TYPES, 0), (include_str!("variables.ll"), 2)] {
        let starts: Vec<usize> = source.match_indices(" !").map(|(start, _)| start + 2).collect();
        let number_at = |start: usize| source[start..].split(|letter: char| !letter.is_ascii_digit()).next().unwrap();
        let references: Vec<usize> = starts.into_iter().filter(|&start| !number_at(start).is_empty()).collect();
        for (index, &start) in references.iter().enumerate() {
            let own_line = source[..start].rfind('\n').unwrap() + 2;
            let other = references[index * 7 % references.len()];
            for target in [own_line, other].map(number_at).into_iter().filter(|target| !target.is_empty()) {
                let damaged = [&source[..start], target, &source[start + number_at(start).len()..]].concat();
                if let Ok(module) = wavesmith::read(damaged.as_bytes()) {
                    compile(module, "gfx900", level, FileType::CodeObject);
                }
            }
        }
    }
}
