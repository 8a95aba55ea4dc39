"""The simulated Bobcat's features, and the GenICam XML that describes them.

No Bobcat's XML is public. The trigger's names and values are those of a Xenics XML quoted in
Aravis's tracker and of Xenics' samples for the Gobi, the cooling's those of a real Bobcat's
calibration pack. Addresses are made up, but for those that Aravis's fake camera reads itself.
"""

from dataclasses import dataclass

TICK_HZ = 80_000_000  # made up; not 1 GHz, which is what a careless driver assumes
FREE_ADDRESS = 0xA000


@dataclass(frozen=True)
class Feature:
    left: bool | float | str  # as a viewer left it
    entries: tuple[str, ...] | dict[str, int] = ()  # of an enumeration, by value unless given
    limits: tuple[float, float] | None = None
    access: str = "RW"
    address: int | None = None
    locked: bool = False  # while the camera streams

    @property
    def values(self) -> dict[str, int]:
        entries = self.entries
        return entries if isinstance(entries, dict) else {n: v for v, n in enumerate(entries)}


def features(width: int, height: int) -> dict[str, Feature]:
    return {
        "Width": Feature(width, limits=(1, width), address=0x100, locked=True),
        "Height": Feature(height, limits=(1, height), address=0x104, locked=True),
        "PixelFormat": Feature("Mono16", {"Mono16": 0x01100007}, address=0x128, locked=True),
        "AcquisitionMode": Feature("Continuous", ("Continuous",)),
        "ExposureTimeAbs": Feature(1000.0, limits=(1, 40_000)),
        "GainControl": Feature("Automatic", ("Automatic", "Manual")),
        "OffsetControl": Feature("Automatic", ("Automatic", "Manual")),
        "AutoModeUpdate": Feature("On", ("Off", "On")),
        "AutoCorrectionEnabled": Feature(True),
        "TriggerDirection": Feature("TriggerOutput", ("TriggerOutput", "TriggerInput")),
        "TriggerInMode": Feature("FreeRunning", ("FreeRunning", "ExternalTriggered")),
        "TriggerInSensitivity": Feature("Level", ("Level", "Edge")),
        "TriggerInPolarity": Feature("LowFalling", ("LowFalling", "HighRising")),
        "TriggerInEnable": Feature("Disabled", ("Disabled", "Enabled")),
        "TriggerInDelay": Feature(1500, limits=(0, 1_000_000)),
        "TriggerInSkip": Feature(1, limits=(0, 255)),
        "TriggerInTiming": Feature("Optimal", ("Optimal", "Custom")),
        "CoolingMode": Feature("On", ("Off", "On")),
        "CoolingTargetTemperature": Feature(15.0, limits=(-10, 40)),
        "CoolingPower": Feature(38, access="RO"),
        "DeviceTemperature": Feature(15.1, access="RO"),
        "GevTimestampTickFrequency": Feature(TICK_HZ, access="RO", address=0x940),
        "GevSCPSPacketSize": Feature(9000, limits=(576, 9000), address=0xD04),
        "Acquiring": Feature(0, access="WO", address=0x124),
    }


def addresses(table: dict[str, Feature]) -> dict[str, int]:
    return {name: f.address or FREE_ADDRESS + 4 * n for n, (name, f) in enumerate(table.items())}


def xml(table: dict[str, Feature]) -> bytes:
    texts = {
        "DeviceVendorName": "swirbox",
        "DeviceModelName": "Simulated Bobcat",
        "DeviceVersion": "1",
    }
    commands = {"AcquisitionStart": 1, "AcquisitionStop": 0}
    listed = [*texts, *commands, "PayloadSize", *(name for name in table if name != "Acquiring")]
    nodes = [
        _node("Category", "Root", *(_tags(pFeature=name) for name in listed)),
        _node("Port", "Device"),
        _node("Integer", "TLParamsLocked", _tags(Value=0)),
        _node(
            "IntSwissKnife",
            "PayloadSize",
            _node("pVariable", "W", "Width"),
            _node("pVariable", "H", "Height"),
            _tags(Formula="2 * W * H"),
        ),
        *(_node("String", n, _tags(ImposedAccessMode="RO", Value=v)) for n, v in texts.items()),
        *(
            _node("Command", name, _tags(pValue="AcquiringRegister", CommandValue=value))
            for name, value in commands.items()
        ),
        *(_feature(name, table[name], address) for name, address in addresses(table).items()),
    ]
    return "\n".join([HEAD, *nodes, "</RegisterDescription>"]).encode()


HEAD = """<?xml version="1.0" encoding="utf-8"?>
<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1"
    ModelName="Bobcat" VendorName="SimulatedXenics" StandardNameSpace="None"
    SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0"
    MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
    ProductGuid="6f1d2c54-8a37-4b0e-9c41-2e5d7a90b320"
    VersionGuid="6f1d2c54-8a37-4b0e-9c41-2e5d7a900002">"""
KINDS = {str: "Enumeration", bool: "Boolean", int: "Integer", float: "Float"}


def _feature(name: str, feature: Feature, address: int) -> str:
    kind = KINDS[type(feature.left)]
    return _node(
        kind,
        name,
        _tags(pIsLocked="TLParamsLocked") if feature.locked else "",
        *(_node("EnumEntry", entry, _tags(Value=n)) for entry, n in feature.values.items()),
        _tags(pValue=f"{name}Register"),
        _tags(Min=feature.limits[0], Max=feature.limits[1]) if feature.limits else "",
    ) + _node(
        "FloatReg" if kind == "Float" else "IntReg",
        f"{name}Register",
        _tags(Address=hex(address), Length=4, AccessMode=feature.access, pPort="Device"),
        _tags(Endianess="BigEndian"),
    )


def _node(kind: str, name: str, *children: str) -> str:
    return f'<{kind} Name="{name}">{"".join(children)}</{kind}>'


def _tags(**values: object) -> str:
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())
