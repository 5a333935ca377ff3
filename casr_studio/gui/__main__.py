from casr_studio.gui.app.launch import main

if __name__ == "__main__":
    main()
