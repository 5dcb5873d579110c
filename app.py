from brdemo.ui.app import launch

if __name__ == "__main__":
    launch()
