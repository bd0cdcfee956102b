//! Turns a `[sensors.NAME]` table of the power agent's file into a sensor's own `Config` struct.
//! An error names the line of the file that caused it.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use wattrig_types::Fault;
use wattrig_types::text::toml_fault;

use crate::layers::{ConfigFile, Flags};

pub(super) type KeyNames = &'static [&'static str];

/// One `[sensors.NAME]` table, with the position in the file of each value.
pub(super) struct SensorTable<'a> {
    pub name: String,
    file: &'a ConfigFile,
    values: Spanned<DeValue<'a>>,
}

impl<'a> SensorTable<'a> {
    /// Returns all the sensors' tables, sorted by name.
    pub fn all_in(file: &'a ConfigFile) -> Result<Vec<Self>, Fault> {
        let root = DeTable::parse(&file.text).map_err(|error| fault_in(file, &error))?;
        let sensors = root.get_ref().get("sensors").and_then(|value| value.get_ref().as_table());
        let mut tables = Vec::new();
        for (name, values) in sensors.into_iter().flatten() {
            tables.push(Self { name: name.get_ref().to_string(), file, values: values.clone() });
        }
        tables.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(tables)
    }

    /// Reads the keys that are fields of `T`, and ignores the other keys.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        self.deserialize().map_err(|error| fault_in(self.file, &error))
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, toml::de::Error> {
        T::deserialize(ValueDeserializer::from(self.values.clone()))
    }
}

fn fault_in(file: &ConfigFile, error: &toml::de::Error) -> Fault {
    toml_fault(&file.path, &file.text, error)
}

/// Objects that several sensors use together, by type and by the path of their bus or port.
pub(super) type SharedObjects = BTreeMap<(TypeId, PathBuf), Arc<dyn Any + Send + Sync>>;

/// Everything that the `open` function of a sensor can use.
pub(super) struct OpenContext<'a> {
    pub table: &'a SensorTable<'a>,
    pub kind_name: &'static str,
    /// The folder that contains `sys`. It is `/`, except in tests and containers.
    pub system_root: &'a Path,
    pub flags: &'a Flags,
    pub shared_objects: &'a mut SharedObjects,
}

impl OpenContext<'_> {
    /// Reads the sensor's keys into `T`. A field with no default is a required key.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        self.table.deserialize().map_err(|error| {
            let missing_key = keys_of::<T>().iter().find(|key| {
                let is_absent = self.table.values.get_ref().get(**key).is_none();
                is_absent && error.message() == format!("missing field `{key}`")
            });
            match missing_key {
                Some(key) => Fault::new(
                    format!("the kind `{}` needs `{key}`", self.kind_name),
                    "add it: docs/sensors.md has an example of each kind",
                ),
                None => fault_in(self.table.file, &error),
            }
        })
    }

    /// Returns `path`, made to start at the folder of the configuration file if it is relative.
    pub fn resolve(&self, mut path: PathBuf) -> PathBuf {
        self.flags.resolve(&mut path);
        path
    }

    /// Returns the one `T` that all the sensors on the bus or port at `path` share.
    pub fn shared<T: Any + Default + Send + Sync>(&mut self, path: &Path) -> Arc<T> {
        let entry = self.shared_objects.entry((TypeId::of::<T>(), follow_links(path)));
        let object = entry.or_insert_with(|| Arc::new(T::default()));
        Arc::clone(object).downcast().expect("the key of the map holds the type")
    }
}

/// Returns the path with its symbolic links followed, or unchanged if it does not exist.
pub(super) fn follow_links(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Returns the keys of a struct that derives `Deserialize`. The struct must not use
/// `#[serde(flatten)]`, because serde then does not list its fields.
pub(super) fn keys_of<T: DeserializeOwned>() -> KeyNames {
    let mut keys: KeyNames = &[];
    // This call always fails, after the recorder has stored the names.
    let _ = T::deserialize(FieldRecorder(&mut keys));
    keys
}

/// A deserializer with no data. It only records the names of the fields that a struct asks for.
struct FieldRecorder<'a>(&'a mut KeyNames);

impl<'de> Deserializer<'de> for FieldRecorder<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: KeyNames,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Refuses a value of 0 for the optional `key`.
pub(super) fn above_zero<T: Default + PartialOrd>(key: &str, value: T) -> Result<T, Fault> {
    if value > T::default() {
        return Ok(value);
    }
    Err(Fault::new(format!("`{key}` is 0"), "give its true size, or leave it out"))
}
