"""Everyday sentences of different lengths."""

SENTENCES = [
    "How do I reset the password of my account?",
    "The parcel arrived two days late, and one corner of the box was crushed.",
    "Bake the loaf for forty minutes, until it sounds hollow when you tap its base.",
    "Trains to the airport leave every quarter of an hour from the lower platform.",
    "Is the museum open on public holidays?",
    "After the update, the laptop no longer wakes from sleep unless the charger is plugged in.",
    "The council has agreed to repair the old bridge before the winter floods.",
    "Please send me a copy of last month's invoice.",
    "Tomatoes need six hours of sun a day, and water at the roots rather than on the leaves.",
    "The home team scored twice in the last ten minutes and won the cup.",
    "Which plan is cheapest for a family of four?",
    "Interest rates stayed the same, although prices rose faster than the bank had expected.",
    "Take one tablet in the morning with food, and do not drive if you feel drowsy.",
    "The library lends maps, tools and musical instruments as well as books.",
    "I would like to move my appointment to Thursday afternoon.",
    "A long dry summer has left the river lower than anyone in the village can remember.",
]
