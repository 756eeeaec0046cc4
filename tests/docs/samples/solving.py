def write(folder):
    (folder / "building.csv").write_text("from,to,cost\nlobby,hall,4\nhall,exit,2\nlobby,exit,9\n")
    (folder / "transitions.csv").write_text(
        "state,action,next_state,probability,reward\ngood,run,good,0.9,10\ngood,run,worn,0.1,10\n"
        "worn,run,worn,1,4\nworn,repair,good,1,-8\nworn,sell,gone,1,50\n"
    )
