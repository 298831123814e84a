//! `JSON.parse` with a reviver: <https://tc39.es/ecma262/#sec-internalizejsonproperty>.

use propfan_vm::{Attributes, Completion, Context, Descriptor, JsString, Object, PropertyKey, Value, names};
use rustc_hash::FxHashMap;

use super::create_root_holder;
use super::parse::{ParseRecords, parse};

pub(super) fn parse_and_revive(cx: &Context, source: JsString, reviver: Value) -> Completion {
    let mut records = ParseRecords::default();
    let root = create_root_holder(cx, parse(cx, source, Some(&mut records))?);
    Reviver { cx, source, reviver, records }.internalize_property(root, names::EMPTY, Some(0))
}

struct Reviver<'cx> {
    cx: &'cx Context,
    source: JsString,
    reviver: Value,
    records: ParseRecords,
}

impl Reviver<'_> {
    /// `node` is the index of the property's parse record. It is ignored if the reviver has changed the value.
    fn internalize_property(&self, holder: Object, key: PropertyKey, node: Option<usize>) -> Completion {
        let cx = self.cx;
        cx.check_stack()?;
        let value = holder.get(cx, key)?;
        let node = node.filter(|&node| self.records.values[node].same_value(cx, value));
        let context = match (value.as_object(), node) {
            (None, Some(node)) => {
                let text = self.source.slice(cx, self.records.nodes[node].source.clone());
                Object::from_entries(cx, [(names::source, text.into())])
            }
            (object, _) => {
                if let Some(object) = object {
                    self.internalize_members(object, node)?;
                }
                Object::new(cx)
            }
        };
        self.reviver.call(cx, holder.into(), &[key.to_value(cx), value, context.into()])
    }

    fn internalize_members(&self, object: Object, node: Option<usize>) -> Completion<()> {
        let (cx, nodes) = (self.cx, &self.records.nodes);
        let descendants = node.map_or(0..0, |node| node + 1..nodes[node].end);
        let if_descendant = |child: usize| descendants.contains(&child).then_some(child);
        let mut children =
            std::iter::successors(if_descendant(descendants.start), |&child| if_descendant(nodes[child].end));
        if object.is_array(cx)? {
            return (0..object.length(cx)?)
                .try_for_each(|index| self.update_property(object, PropertyKey::from_u64(cx, index), children.next()));
        }
        let by_key: FxHashMap<_, _> = children.map(|child| (self.records.keys[child], child)).collect();
        object
            .enumerable_keys(cx)?
            .iter()
            .try_for_each(|&key| self.update_property(object, key, by_key.get(&key).copied()))
    }

    fn update_property(&self, object: Object, key: PropertyKey, node: Option<usize>) -> Completion<()> {
        self.cx.poll()?;
        match self.internalize_property(object, key, node)?.defined() {
            Some(value) => object.define_own_property(self.cx, key, &Descriptor::data(value, Attributes::ALL)),
            None => object.try_delete(self.cx, key),
        }
        .map(drop)
    }
}
