//! The assembler's symbols: labels, and names that are set to expressions.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavesmith_isa::parse::{Cursor, Expression, Scope, Specifier, Value};
use wavesmith_isa::{Bundle, Target};

use super::Result;
use super::definitions::Definitions;
use crate::object::{Binding, SectionId, SymbolKind, Visibility};

/// The predefined symbols that count the SGPRs and the VGPRs that the code has named so far.
const NEXT_FREE: [&str; 2] = [".amdgcn.next_free_sgpr", ".amdgcn.next_free_vgpr"];

const MAX_SETTLED_CHAIN: u32 = 16;
const PREDEFINED_PREFIX: &str = ".amdgcn.";

/// The predefined symbols for the operand of `s_version`.
const MICROCODE_VERSIONS: [(&str, i64); 9] = [
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX8", 1),
    ("UC_VERSION_GFX9", 2),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 1 << 13),
    ("UC_VERSION_W32_BIT", 1 << 14),
    ("UC_VERSION_MDP_BIT", 1 << 15),
];

pub enum Definition {
    None,
    Label(SectionId, u64),
    Known(Value),
    /// The value depends on a symbol that is defined later.
    Pending(Expression),
}

pub struct Entry {
    /// The name, which is empty for `.` and for numbered labels.
    pub name: String,
    pub definition: Definition,
    /// The binding, once a directive has given one.
    pub binding: Option<Binding>,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: Option<Expression>,
    /// The byte offset of the statement that first names the symbol.
    pub text_offset: usize,
    /// Whether the symbol was named before it had a number, so that an expression may still wait for its value.
    is_awaited: bool,
}

pub struct Symbols {
    pub target: Target,
    /// The section that the current statement's bytes go to, and their offset there.
    pub section: SectionId,
    pub offset: u64,
    /// The byte offset of the current statement in the text.
    pub text_offset: usize,
    pub entries: Vec<Entry>,
    by_name: FxHashMap<String, u32>,
    /// Where a name that is new here may have a number from.
    inherited: Arc<Definitions>,
}

impl Symbols {
    pub fn new(target: Target, section: SectionId, inherited: Arc<Definitions>) -> Symbols {
        let mut symbols = Symbols {
            target,
            section,
            offset: 0,
            text_offset: 0,
            entries: Vec::new(),
            by_name: FxHashMap::default(),
            inherited,
        };
        for name in NEXT_FREE.iter() {
            symbols.set_number(name, 0);
        }
        symbols.set_target(target);
        symbols
    }

    pub fn set_target(&mut self, target: Target) {
        self.target = target;
        for (name, number) in ["number", "minor", "stepping"].iter().zip(target.processor.version) {
            self.set_number(&format!(".amdgcn.gfx_generation_{name}"), number.into());
        }
    }

    fn set_number(&mut self, name: &str, number: i64) {
        self.named(name).definition = Definition::Known(Value::number(number));
    }

    pub fn named(&mut self, name: &str) -> &mut Entry {
        let symbol = self.symbol(name);
        &mut self.entries[symbol as usize]
    }

    fn add(&mut self, name: &str, definition: Definition) -> u32 {
        let name = if is_numbered(name) { "" } else { name }.to_owned();
        let visibility = Visibility::Default;
        let kind = SymbolKind::Untyped;
        self.entries.push(Entry {
            name,
            is_awaited: matches!(definition, Definition::None),
            definition,
            binding: None,
            visibility,
            kind,
            size: None,
            text_offset: self.text_offset,
        });
        self.entries.len() as u32 - 1
    }

    fn inherited_number(&self, name: &str) -> Option<i64> {
        self.inherited
            .numbers
            .get(name)
            .copied()
            .or_else(|| Some(MICROCODE_VERSIONS.iter().find(|row| row.0 == name)?.1))
    }

    /// Whether every symbol is a number or is undefined, and has no attributes.
    pub fn are_only_numbers(&self) -> bool {
        self.entries.iter().all(|entry| {
            let is_number =
                matches!(entry.definition, Definition::None | Definition::Known(Value { symbol: None, .. }));
            is_number && entry.binding.is_none() && entry.visibility == Visibility::Default && entry.size.is_none()
        })
    }

    pub fn is_defined(&self, name: &str) -> bool {
        match self.by_name.get(name) {
            Some(&symbol) => !matches!(self.entries[symbol as usize].definition, Definition::None),
            None => self.inherited_number(name).is_some(),
        }
    }

    /// The names that are set to numbers, but for the predefined ones.
    pub fn numbers(&self) -> impl Iterator<Item = (String, i64)> {
        self.entries.iter().filter_map(|entry| match entry.definition {
            _ if entry.name.is_empty() || entry.name.starts_with(PREDEFINED_PREFIX) => None,
            Definition::Known(Value { symbol: None, number }) => Some((entry.name.clone(), number)),
            _ => None,
        })
    }

    pub fn define_label(&mut self, name: &str) -> std::result::Result<u32, String> {
        // The label `1` is what `1f` meant until now, and what `1b` means from now on.
        let is_numbered = name.parse::<u32>().is_ok();
        let symbol = if is_numbered { self.symbol(&format!("{name}f")) } else { self.symbol(name) };
        if is_numbered {
            self.by_name.remove(&format!("{name}f"));
            self.by_name.insert(format!("{name}b"), symbol);
        }
        let definition = &mut self.entries[symbol as usize].definition;
        if !matches!(definition, Definition::None) {
            return Err(format!("'{name}' is already defined"));
        }
        *definition = Definition::Label(self.section, self.offset);
        Ok(symbol)
    }

    /// Sets a name to the expression that comes next.
    pub fn assign(&mut self, name: &str, cursor: &mut Cursor) -> Result<()> {
        let expression = Expression::parse(cursor, self)?;
        let symbol = self.symbol(name);
        let old = &self.entries[symbol as usize];
        if matches!(old.definition, Definition::Label(..)) {
            return expression.error(format!("'{name}' is already defined"));
        }
        let number = expression.number(self);
        let definition =
            number.map_or(Definition::Pending(expression), |number| Definition::Known(Value::number(number)));
        if matches!(old.definition, Definition::None) || !old.is_awaited {
            let entry = &mut self.entries[symbol as usize];
            entry.is_awaited |= matches!(definition, Definition::Pending(_));
            entry.definition = definition;
            return Ok(());
        }
        // Earlier uses keep the old value, so the name moves to a new symbol.
        let old = &mut self.entries[symbol as usize];
        let is_awaited = matches!(definition, Definition::Pending(_));
        let new = Entry { name: std::mem::take(&mut old.name), definition, is_awaited, size: old.size.take(), ..*old };
        self.by_name.insert(name.to_owned(), self.entries.len() as u32);
        self.entries.push(new);
        Ok(())
    }

    /// Raises the `NEXT_FREE` symbols to cover the registers of an instruction.
    pub fn count_registers(&mut self, bundle: &Bundle) {
        for register in bundle.registers() {
            let sgpr = self.target.generation().sgpr_number(register);
            let Some(first) = sgpr.or(register.is_vgpr().then(|| register.number())) else { continue };
            if let Definition::Known(count) = &mut self.named(NEXT_FREE[usize::from(register.is_vgpr())]).definition {
                count.number = count.number.max(i64::from(first) + i64::from(register.dwords));
            }
        }
    }

    /// Gives a pending symbol its number if those that it waits for have been set since, and returns whether it has a
    /// definition other than a pending one. A chain of more than `depth` symbols is left to `resolve`.
    fn settle(&mut self, symbol: u32, depth: u32) -> bool {
        let expression = match &self.entries[symbol as usize].definition {
            Definition::Pending(expression) if depth > 0 => expression.clone(),
            other => return matches!(other, Definition::Known(_) | Definition::Label(..)),
        };
        let is_ready = expression.symbols().all(|named| self.settle(named, depth - 1));
        let Some(number) = is_ready.then(|| expression.number(self).ok()).flatten() else { return false };
        self.entries[symbol as usize].definition = Definition::Known(Value::number(number));
        true
    }

    /// Gives every pending symbol its value, each after those that it names.
    pub fn resolve(&mut self) -> Result<()> {
        let mut is_visited = vec![false; self.entries.len()];
        let mut stack: Vec<(u32, bool)> = (0..self.entries.len() as u32).map(|symbol| (symbol, false)).collect();
        while let Some((symbol, has_operands_resolved)) = stack.pop() {
            let entry = &self.entries[symbol as usize];
            let Definition::Pending(expression) = &entry.definition else { continue };
            if has_operands_resolved {
                self.entries[symbol as usize].definition = Definition::Known(expression.evaluate(self)?);
            } else if std::mem::replace(&mut is_visited[symbol as usize], true) {
                return expression.error(format!("'{}' is defined in terms of itself", entry.name));
            } else {
                stack.push((symbol, true));
                stack.extend(expression.symbols().map(|named| (named, false)));
            }
        }
        Ok(())
    }
}

/// Whether the name refers to a numbered label, as `1b` and `1f` do.
fn is_numbered(name: &str) -> bool {
    name.strip_suffix(['b', 'f']).is_some_and(|number| number.parse::<u32>().is_ok())
}

impl Scope for Symbols {
    fn symbol(&mut self, name: &str) -> u32 {
        if name == "." {
            return self.add("", Definition::Label(self.section, self.offset));
        }
        if let Some(&symbol) = self.by_name.get(name) {
            self.settle(symbol, MAX_SETTLED_CHAIN);
            return symbol;
        }
        let number = self.inherited_number(name).map(Value::number);
        let symbol = self.add(name, number.map_or(Definition::None, Definition::Known));
        self.by_name.insert(name.to_owned(), symbol);
        symbol
    }

    fn value(&self, symbol: u32) -> Value {
        match self.entries[symbol as usize].definition {
            Definition::Known(value) => value,
            _ => Value { symbol: Some((symbol, Specifier::None)), number: 0 },
        }
    }

    fn place(&self, symbol: u32) -> Option<(u32, u64)> {
        match self.entries[symbol as usize].definition {
            Definition::Label(section, offset) => Some((section.as_u32(), offset)),
            _ => None,
        }
    }

    fn undefined_name(&self, symbol: u32) -> Option<&str> {
        let entry = &self.entries[symbol as usize];
        (matches!(entry.definition, Definition::None) && !entry.name.is_empty()).then_some(&entry.name)
    }

    fn target(&self) -> Target {
        self.target
    }
}
