def write_report(path, result):
    pass
