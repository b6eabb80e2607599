WHOSE = "the program's"
print(f"{__name__} was imported")
